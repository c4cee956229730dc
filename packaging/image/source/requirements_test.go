package source

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestEverySupportedMinorResolves(t *testing.T) {
	for _, minor := range Minors() {
		version := fmt.Sprintf("v1.%d.2", minor)
		r, err := Requirements(
			BuildOptions{
				Kubernetes:  version,
				ExtraImages: []string{"nginx", "docker.io/library/nginx:latest", "registry.k8s.io/kube-proxy:" + version},
			},
		)
		check(t, err)
		if !slices.Contains(r.Containers, "registry.k8s.io/kube-apiserver:"+version) ||
			!slices.Equal(r.ExtraImages, []string{"docker.io/library/nginx:latest"}) {
			t.Errorf("%+v", r)
		}
	}
}

func TestEachMinorCanBeUpgradedToTheNext(t *testing.T) {
	for _, minor := range Minors()[1:] {
		if err := plan.MayUpgradeEtcd(defaults[minor-1].etcd, defaults[minor].etcd); err != nil || defaults[minor-1].etcd == "" {
			t.Errorf("to 1.%d: %v", minor, err)
		}
	}
}

// Helm 3.N is compiled against Kubernetes 1.(N+15), and supports no newer one.
func TestHelmIsAsNewAsKubernetes(t *testing.T) {
	for minor, d := range defaults {
		if plan.Before(d.helm, fmt.Sprint("3.", minor-15)) {
			t.Errorf("1.%d has Helm %s", minor, d.helm)
		}
	}
}

func TestEtcdVersionIsAReleaseOrATag(t *testing.T) {
	for given, tag := range map[string]string{"3.6.5": "3.6.5-0", "v3.6.5": "3.6.5-0", "3.5.7-1": "3.5.7-1"} {
		r, err := Requirements(BuildOptions{Kubernetes: "v1.34.3", EtcdVersion: given})
		check(t, err)
		if r.EtcdTag != tag || !slices.Contains(r.Containers, "registry.k8s.io/etcd:"+tag) {
			t.Errorf("%s gives the tag %s and %v", given, r.EtcdTag, r.Containers)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	const v = "v1.34.3"
	newest := slices.Max(Minors())
	supported := fmt.Sprint("from 1.19 to 1.", newest)
	for _, c := range []struct {
		options BuildOptions
		want    string
	}{
		{BuildOptions{Kubernetes: "v1.18.9"}, supported},
		{BuildOptions{Kubernetes: fmt.Sprintf("v1.%d.0", newest+1)}, supported},
		{BuildOptions{Kubernetes: "v2.34.0"}, supported},
		{BuildOptions{Kubernetes: "v1.34"}, "all three numbers"},
		{BuildOptions{Kubernetes: v, RuncVersion: "../1.2.3"}, "no version of runc"},
		{BuildOptions{Kubernetes: v, EtcdVersion: "3.6"}, "no version of etcd"},
		{BuildOptions{Kubernetes: "v1.22.17", ContainerdVersion: "2.0.14"}, "needs containerd 1.6 or 1.7"},
		{BuildOptions{Kubernetes: v, Architectures: []string{"x86_64"}}, "amd64, arm64"},
		{BuildOptions{Kubernetes: v, GitHubMirror: "example.test"}, "GitHub mirror"},
		{BuildOptions{Kubernetes: v, RegistryMirrors: map[string]string{"docker.io": "u:p@example.test"}}, "sealer-seed login"},
		{BuildOptions{Kubernetes: v, RegistryMirrors: map[string]string{"": "example.test"}}, "HOST=MIRROR"},
		{BuildOptions{Kubernetes: v, RegistryMirrors: map[string]string{"docker.io": "a.test", "index.docker.io": "b.test"}}, "two mirrors"},
		{BuildOptions{Kubernetes: v, ExtraImages: []string{"Two Words"}}, "extra image"},
		{BuildOptions{Kubernetes: v, ExtraImages: []string{"./web.tar"}}, "docker-archive:PATH"},
		{BuildOptions{Kubernetes: v, ExtraImages: []string{"docker-archive:"}}, "names no file"},
		{BuildOptions{Kubernetes: v, ExtraImages: []string{"containers-storage:web:1"}}, "podman save"},
		{BuildOptions{Kubernetes: v, ExtraImages: []string{"Two Words=oci:web"}}, "the name before ="},
	} {
		_, err := Requirements(c.options)
		wantMessage(t, err, c.want)
	}
}

func TestUpstreamVersion(t *testing.T) {
	for ref, want := range map[string]string{
		"kubernetes:v1.34.3": "v1.34.3", "kubernetes:v1.20.0": "v1.20.0",
		"kubernetes:1.34.3": "", "kubernetes:v1.34": "", "kubernetes:v1.34.3-mine": "", "example.test/kubernetes:v1.34.3": "",
	} {
		if got, ok := UpstreamVersion(ref); got != want || ok != (want != "") {
			t.Errorf("UpstreamVersion(%q) = %q, %t", ref, got, ok)
		}
	}
}
