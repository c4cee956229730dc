// Package source moves cluster images into a store and out of it: built from upstream
// releases, to and from a registry, to and from an archive. None of these tags the
// image.
package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// BuildOptions says what Build fetches, and from where. Only Kubernetes is required.
type BuildOptions struct {
	// Kubernetes is a full version, such as v1.37.2.
	Kubernetes string
	// Architectures defaults to amd64 and arm64.
	Architectures []string
	// KubernetesMirror stands in for https://dl.k8s.io.
	KubernetesMirror string
	// GitHubMirror stands in for https://github.com.
	GitHubMirror string
	// HelmMirror stands in for https://get.helm.sh.
	HelmMirror string
	// RegistryMirrors maps a registry's host to [http://]host[:port][/prefix].
	RegistryMirrors map[string]string
	Access          Access
	// These override the defaults for the Kubernetes minor; a leading v is optional.
	ContainerdVersion, RuncVersion, CNIVersion, HelmVersion string
	// EtcdVersion does so too. It is a release, such as 3.6.14, or the tag of its image, such as 3.6.14-0.
	EtcdVersion string
	// Addons names built-in addons, whose container images are added.
	Addons []string
	// Charts are paths of packaged charts. With any, Helm is added too.
	Charts []string
	// Helm adds it with no chart.
	Helm bool
	// ExtraImages are container images for every host, named as for docker pull, or as for ParseLocalImage.
	ExtraImages []string
	// LocalImages are more of the latter.
	LocalImages []LocalImage
	// SaveFromEngine writes what `docker save` would. It is needed for docker-daemon:NAME.
	SaveFromEngine func(ctx context.Context, name string, w io.Writer) error
	// Progress receives one line at a time, never concurrently.
	Progress func(string)

	// appsAlone leaves out Kubernetes and every program.
	appsAlone bool
}

// Required is what a Build fetches, with every default filled in.
type Required struct {
	image.Versions
	// These have no leading v.
	ContainerdVersion, RuncVersion, CNIVersion, HelmVersion string
	// Charts gives each chart's path by its name.
	Charts        map[string]string
	Helm          bool
	Architectures []string
	// Containers are the fully qualified references of Kubernetes' own images.
	Containers []string
	// ExtraImages are the user's, fully qualified, with a tag, a digest or both.
	ExtraImages []string
	// LocalImages need no registry. They stand in for any of the above that they hold.
	LocalImages []LocalImage

	mirrors     mirrors
	addonImages []string
}

type minorDefaults struct{ etcd, coreDNS, pause, containerd, helm string }

// These serve every minor.
const defaultRunc, defaultCNI = "1.4.4", "1.9.1"

// defaults is keyed by Kubernetes minor. The seed cannot run kubeadm to ask for
// its tags, so the installer pins these in kubeadm's and containerd's configuration.
// A new minor needs a row here, and then `make generate`.
var defaults = map[int]minorDefaults{
	19: {"3.4.13-0", "v1.7.0", "3.2", "1.7.36", "3.19.0"},
	20: {"3.4.13-0", "v1.7.0", "3.2", "1.7.36", "3.19.0"},
	21: {"3.4.13-0", "v1.8.0", "3.4.1", "1.7.36", "3.19.0"},
	22: {"3.5.33-0", "v1.8.4", "3.5", "1.7.36", "3.19.0"},
	23: {"3.5.33-0", "v1.8.6", "3.6", "1.7.36", "3.19.0"},
	24: {"3.5.33-0", "v1.8.6", "3.7", "1.7.36", "3.19.0"},
	25: {"3.5.33-0", "v1.9.3", "3.8", "1.7.36", "3.19.0"},
	26: {"3.5.33-0", "v1.9.3", "3.9", "1.7.36", "3.19.0"},
	27: {"3.5.33-0", "v1.10.1", "3.9", "1.7.36", "3.19.0"},
	28: {"3.5.33-0", "v1.10.1", "3.9", "1.7.36", "3.19.0"},
	29: {"3.5.33-0", "v1.11.1", "3.9", "1.7.36", "3.19.0"},
	30: {"3.5.33-0", "v1.11.3", "3.9", "1.7.36", "3.19.0"},
	31: {"3.5.33-0", "v1.11.3", "3.10", "2.0.14", "3.19.0"},
	32: {"3.5.33-0", "v1.11.3", "3.10", "2.0.14", "3.19.0"},
	33: {"3.5.33-0", "v1.12.0", "3.10", "2.0.14", "3.19.0"},
	34: {"3.6.14-0", "v1.12.1", "3.10.1", "2.0.14", "3.19.0"},
	35: {"3.6.14-0", "v1.13.1", "3.10.1", "2.3.7", "3.22.2"},
	36: {"3.6.14-0", "v1.14.2", "3.10.2", "2.3.7", "3.22.2"},
	37: {"3.7.0-0", "v1.14.6", "3.10.2", "2.3.7", "3.22.2"},
}

// Minors lists the minors of Kubernetes 1 that can be built, oldest first.
func Minors() []int { return slices.Sorted(maps.Keys(defaults)) }

var (
	architectures  = []string{"amd64", "arm64"}
	upstreamName   = regexp.MustCompile(`^kubernetes:(v\d+\.\d+\.\d+)$`)
	releaseVersion = regexp.MustCompile(`^v?((\d+)\.(\d+)\.\d+(?:-[0-9a-z.]+)?)$`)
)

// UpstreamVersion returns the version in a name of exactly the form kubernetes:vX.Y.Z.
func UpstreamVersion(ref string) (version string, ok bool) {
	match := upstreamName.FindStringSubmatch(ref)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// Requirements checks all of o, mirrors included, and resolves it without using the network.
func Requirements(o BuildOptions) (Required, error) {
	r, err := resolveVersions(o)
	if err != nil {
		return Required{}, err
	}
	if r.Architectures, err = resolveArchitectures(o.Architectures); err != nil {
		return Required{}, err
	}
	for _, name := range []string{
		"kube-apiserver:" + r.Kubernetes, "kube-controller-manager:" + r.Kubernetes,
		"kube-scheduler:" + r.Kubernetes, "kube-proxy:" + r.Kubernetes,
		"etcd:" + r.EtcdTag, "coredns/coredns:" + r.CoreDNSTag, "pause:" + r.PauseTag,
	} {
		r.Containers = append(r.Containers, "registry.k8s.io/"+name)
	}
	extras := slices.Clone(o.ExtraImages)
	for _, addon := range o.Addons {
		extras, r.addonImages = append(extras, plan.AddonImages[addon]), append(r.addonImages, plan.AddonImages[addon])
		if plan.AddonImages[addon] == "" {
			return Required{}, fmt.Errorf(
				"%q is no built-in addon; choose from %s",
				addon,
				strings.Join(slices.Sorted(maps.Keys(plan.AddonImages)), ", "),
			)
		}
	}
	if r.Charts, err = resolveCharts(o.Charts); err != nil {
		return Required{}, err
	}
	r.Helm = o.Helm || len(r.Charts) > 0
	if r.ExtraImages, r.LocalImages, err = resolveExtras(extras, r.Containers); err != nil {
		return Required{}, err
	}
	r.LocalImages = append(r.LocalImages, o.LocalImages...)
	r.mirrors, err = parseMirrors(o)
	return r, err
}

func resolveVersions(o BuildOptions) (Required, error) {
	match := releaseVersion.FindStringSubmatch(o.Kubernetes)
	if match == nil {
		return Required{}, fmt.Errorf("%q is not a Kubernetes version; give all three numbers, as in v1.37.2", o.Kubernetes)
	}
	minor, err := strconv.Atoi(match[3])
	d, supported := defaults[minor]
	if err != nil || match[2] != "1" || !supported {
		minors := Minors()
		return Required{}, fmt.Errorf(
			"version %s of Kubernetes is not supported; choose one from 1.%d to 1.%d",
			o.Kubernetes,
			minors[0],
			minors[len(minors)-1],
		)
	}
	r := Required{Versions: image.Versions{Kubernetes: "v" + match[1], CoreDNSTag: d.coreDNS, PauseTag: d.pause}}
	for _, v := range []struct {
		name, given, fallback string
		into                  *string
	}{
		{"etcd", o.EtcdVersion, d.etcd, &r.EtcdTag},
		{"containerd", o.ContainerdVersion, d.containerd, &r.ContainerdVersion},
		{"runc", o.RuncVersion, defaultRunc, &r.RuncVersion},
		{"CNI plugins", o.CNIVersion, defaultCNI, &r.CNIVersion},
		{"Helm", o.HelmVersion, d.helm, &r.HelmVersion},
	} {
		match := releaseVersion.FindStringSubmatch(cmp.Or(v.given, v.fallback))
		if match == nil {
			return Required{}, fmt.Errorf("%q is no version of %s; give all three numbers, as in %s", v.given, v.name, v.fallback)
		}
		*v.into = match[1]
	}
	// registry.k8s.io tags each release with the revision of its image.
	if !strings.Contains(r.EtcdTag, "-") {
		r.EtcdTag += "-0"
	}
	if err := plan.MayRunOnContainerd(r.Kubernetes, r.ContainerdVersion); err != nil {
		return Required{}, fmt.Errorf("%w; leave out --containerd-version", err)
	}
	return r, nil
}

// ArchitectureOf gives arm64 for linux/arm64/v8, linux/arm64 and arm64.
func ArchitectureOf(platform string) string {
	return strings.TrimSuffix(strings.TrimPrefix(platform, "linux/"), "/v8")
}

func resolveArchitectures(given []string) ([]string, error) {
	if len(given) == 0 {
		given = architectures
	}
	for _, arch := range given {
		if !slices.Contains(architectures, arch) {
			return nil, fmt.Errorf("architecture %q is not supported; choose from %s", arch, strings.Join(architectures, ", "))
		}
	}
	return sets.List(sets.New(given...)), nil
}
