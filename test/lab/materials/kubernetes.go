package materials

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/sealer-seed/sealer/plan"
)

const kubernetesModule = "k8s.io/kubernetes"

var (
	hostPrograms       = []string{"kubeadm", "kubectl", "kubelet"}
	containerPrograms  = []string{"kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"}
	kubernetesPrograms = slices.Concat(hostPrograms, containerPrograms)
	// onCondaForge lists the versions that the tests use and that conda-forge has. Each spares a build of ten minutes.
	onCondaForge = []string{"v1.20.3", "v1.33.4", "v1.34.0", "v1.34.3"}
)

// kubernetes returns the directory that holds a version's programs.
func (g gatherer) kubernetes(ctx context.Context, version string) (string, error) {
	switch {
	case g.hasConda() && slices.Contains(onCondaForge, version):
		exactly := "==" + strings.TrimPrefix(version, "v")
		return g.conda(
			ctx,
			"kubernetes-"+version,
			[]string{"kubernetes-server" + exactly, "kubernetes-node" + exactly, "kubernetes-client" + exactly},
			kubernetesPrograms,
		)
	case plan.Before(version, "1.24"):
		// These modules lack generated code that the API server needs.
		return g.downloadKubernetes(ctx, version)
	}
	programs := map[string]string{}
	for _, name := range kubernetesPrograms {
		programs[name] = kubernetesModule + "/cmd/" + name
	}
	return g.build(ctx, "kubernetes", kubernetesBuild(version, programs))
}

func kubernetesBuild(version string, programs map[string]string) goBuild {
	b := goBuild{
		Module:   kubernetesModule,
		Version:  version,
		Siblings: "v0" + strings.TrimPrefix(version, "v1"),
		Programs: programs,
		Stamps:   map[string]string{},
	}
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		b.Stamps[pkg+".gitVersion"], b.Stamps[pkg+".gitMajor"], b.Stamps[pkg+".gitMinor"] = version, "1", strings.Split(version, ".")[1]
	}
	return b
}

// besideKubernetes is for a module whose build is nearly all client-go. It takes the one that Kubernetes has compiled, which saves minutes.
func besideKubernetes(module, version string) goBuild {
	b := kubernetesBuild(Kubernetes, nil)
	b.Also = module + " " + version
	return b
}

// downloadKubernetes takes upstream's own programs, from where `sealer-seed build` would.
func (g gatherer) downloadKubernetes(ctx context.Context, version string) (string, error) {
	return g.entry(ctx, "kubernetes-"+version+"-"+g.arch, kubernetesPrograms, func(dir string) error {
		site := cmp.Or(os.Getenv("SEALER_KUBERNETES_MIRROR"), "https://dl.k8s.io")
		for _, name := range kubernetesPrograms {
			url := site + "/release/" + version + "/bin/linux/" + g.arch + "/" + name
			program, err := fetch(ctx, url)
			if err != nil {
				return err
			}
			checksum, err := fetch(ctx, url+".sha256")
			if err != nil {
				return err
			}
			if !strings.HasPrefix(string(checksum), digest.FromBytes(program).Encoded()) {
				return fmt.Errorf("%s does not match its checksum", url)
			}
			if err := os.WriteFile(filepath.Join(dir, name), program, 0o755); err != nil {
				return err
			}
		}
		return nil
	})
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
