// Package materials gathers what a Kubernetes cluster for linux/amd64 is made of, without
// reaching upstream's releases or registries: from conda-forge, Debian and Go source.
//
// Everything is kept under $SEALER_LAB_CACHE, by default ~/.cache/sealer-lab. With a warm cache,
// Gather uses no network.
package materials

import (
	"context"
	_ "crypto/sha256" // go-digest finds its hash by registration.
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/plan"
)

const (
	cniVersion  = "1.3.0"
	helmVersion = "3.19.0"
)

// Set is the materials for one version of Kubernetes.
type Set struct {
	// Binaries holds kubeadm, kubelet and kubectl.
	Binaries map[string]Blob
	// Containerd and CNI are archives laid out as upstream's; Runc is the program itself.
	Containerd, Runc, CNI Release
	// Helm is an archive too.
	Helm   Release
	Images []Image
	// Registry is the path of Debian's docker-registry, for tests to run.
	Registry string
}

// Release is a file and its true version, with no leading v.
type Release struct {
	Version string
	Blob
}

// origins are the cache entries that a Set is cut from.
type origins struct {
	kubernetes, cni, helm                       string
	runtime, libc, netfilter, busybox, registry string
	etcd, coredns, pause                        string
	// old means a Kubernetes that needs the etcd and CoreDNS of its day. Those need libc.
	old bool
}

var kubernetesVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+$`)

// Gather returns the materials for a version such as v1.34.3, fetching and building what the cache
// lacks. It must be called from inside the checkout. It is safe to interrupt, and to run twice at once.
func Gather(ctx context.Context, kubernetes string) (*Set, error) {
	if !kubernetesVersion.MatchString(kubernetes) {
		return nil, fmt.Errorf("%q is no Kubernetes version; write it as v1.34.3", kubernetes)
	}
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	from, err := c.gatherOrigins(ctx, strings.TrimPrefix(kubernetes, "v"))
	if err != nil {
		return nil, err
	}
	set := &Set{Binaries: map[string]Blob{}, Registry: filepath.Join(from.registry, "root/usr/bin/docker-registry")}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.releases(ctx, from, set) })
	group.Go(func() (err error) {
		set.Images, err = c.images(ctx, from, kubernetes)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return set, nil
}

var cniPlugins = []string{"bandwidth", "bridge", "firewall", "host-local", "loopback", "portmap", "ptp", "static", "tuning"}

// gatherOrigins runs the three package tools side by side, but none beside itself: each has locks.
func (c cache) gatherOrigins(ctx context.Context, kubernetes string) (origins, error) {
	var from origins
	var packaged string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		from.kubernetes, err = c.conda(ctx, "kubernetes-"+kubernetes,
			[]string{"kubernetes-server==" + kubernetes, "kubernetes-node==" + kubernetes, "kubernetes-client==" + kubernetes},
			under("bin", hostBinaries, kubeImages))
		if err != nil {
			return err
		}
		if from.old = plan.Before(kubernetes, "1.22"); from.old {
			if packaged, err = c.conda(ctx, "old-tools", []string{"etcd==3.4.16", "coredns==1.8.4"}, []string{"bin/etcd", "bin/etcdctl", "bin/coredns"}); err != nil {
				return err
			}
		}
		if from.helm, err = c.conda(ctx, "helm", []string{"kubernetes-helm==" + helmVersion}, []string{"bin/helm"}); err != nil {
			return err
		}
		from.cni, err = c.conda(ctx, "cni-plugins", []string{"cni-plugins==" + cniVersion}, under("lib/cni", cniPlugins))
		return err
	})
	group.Go(func() (err error) {
		if from.runtime, err = c.debian(ctx, "runtime", "containerd", "runc"); err != nil {
			return err
		}
		if from.libc, err = c.debian(ctx, "libc", "libc6"); err != nil {
			return err
		}
		if from.busybox, err = c.debian(ctx, "busybox", "busybox-static"); err != nil {
			return err
		}
		if from.registry, err = c.debian(ctx, "registry", "docker-registry"); err != nil {
			return err
		}
		from.netfilter, err = c.debian(ctx, "netfilter", netfilterPackages...)
		return err
	})
	group.Go(func() (err error) {
		if from.pause, err = c.goTool(ctx, "./pause"); err != nil {
			return err
		}
		if from.etcd, err = c.goTool(ctx, "./etcd"); err != nil {
			return err
		}
		from.coredns, err = c.goTool(ctx, "./coredns")
		return err
	})
	err := group.Wait()
	if from.old {
		from.etcd, from.coredns = filepath.Join(packaged, "etcd"), filepath.Join(packaged, "coredns")
	}
	return from, err
}

var hostBinaries = []string{"kubeadm", "kubectl", "kubelet"}

// releases fills in what runs on the host itself.
func (c cache) releases(ctx context.Context, from origins, set *Set) (err error) {
	// These come stripped, and with section headers that strip refuses.
	for _, name := range hostBinaries {
		if set.Binaries[name], err = c.file(ctx, filepath.Join(from.kubernetes, name)); err != nil {
			return err
		}
	}

	if set.Runc.Version, err = upstreamVersion(from.runtime, "runc"); err != nil {
		return err
	}
	if set.Runc.Blob, err = c.file(ctx, filepath.Join(from.runtime, "root/usr/sbin/runc")); err != nil {
		return err
	}

	if set.Containerd.Version, err = upstreamVersion(from.runtime, "containerd"); err != nil {
		return err
	}
	var containerd []member
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		containerd = append(containerd, member{Name: "bin/" + name, From: filepath.Join(from.runtime, "root/usr/bin", name)})
	}
	if set.Containerd.Blob, err = c.archive(ctx, "containerd", containerd...); err != nil {
		return err
	}

	set.Helm.Version = helmVersion
	if set.Helm.Blob, err = c.archive(ctx, "helm", member{Name: "linux-amd64/helm", From: filepath.Join(from.helm, "helm")}); err != nil {
		return err
	}

	set.CNI.Version = cniVersion
	set.CNI.Blob, err = c.cniArchive(ctx, from.cni)
	return err
}

func (c cache) cniArchive(ctx context.Context, from string) (Blob, error) {
	stripped, err := c.entry(ctx, "cni-stripped", from, func(dir string) error {
		for _, name := range cniPlugins {
			if _, err := run(ctx, dir, "strip", "-o", name, filepath.Join(from, name)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Blob{}, err
	}
	var plugins []member
	for _, name := range cniPlugins {
		plugins = append(plugins, member{Name: "./" + name, From: filepath.Join(stripped, name)})
	}
	return c.archive(ctx, "cni-plugins", plugins...)
}

// under puts dir before every name.
func under(dir string, lists ...[]string) []string {
	var paths []string
	for _, names := range lists {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
