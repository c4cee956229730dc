// Package materials gathers what a Kubernetes cluster is made of, at the versions that `sealer-seed build`
// pins, without reaching upstream's registries: from Go modules, Debian and conda-forge.
//
// Everything is kept under $SEALER_LAB_CACHE, by default ~/.cache/sealer-lab. With a warm cache,
// Gather uses no network.
package materials

import (
	"context"
	_ "crypto/sha256" // go-digest finds its hash by registration.
	"fmt"
	"path/filepath"

	"github.com/sealer-seed/sealer/packaging/image/source"
)

// Kubernetes is the version that the tests install, unless they say otherwise.
const Kubernetes = "v1.37.2"

// Set is the materials for one version of Kubernetes on one architecture.
type Set struct {
	Kubernetes, Arch string
	// Binaries holds kubeadm, kubelet and kubectl.
	Binaries map[string]Blob
	// Containerd, CNI and Helm are archives laid out as upstream's; Runc is the program itself.
	Containerd, Runc, CNI, Helm Release
	// EtcdTag is the pinned one, unless the lab has only another release of that minor.
	EtcdTag string
	Images  []Image
}

// Release is a file and its version, with no leading v.
type Release struct {
	Version string
	Blob
}

// gatherer makes materials for one architecture.
type gatherer struct {
	cache
	arch string
	platform
}

// platform holds the names that Debian and gcc have for an architecture.
type platform struct{ triplet, loader string }

var platforms = map[string]platform{
	"amd64": {"x86_64-linux-gnu", "lib64/ld-linux-x86-64.so.2"},
	"arm64": {"aarch64-linux-gnu", "lib/ld-linux-aarch64.so.1"},
}

func newGatherer(arch string) (gatherer, error) {
	p, known := platforms[arch]
	if !known {
		return gatherer{}, fmt.Errorf("the lab has no materials for the architecture %q", arch)
	}
	c, err := openCache()
	return gatherer{c, arch, p}, err
}

// Gather returns the materials for a version such as v1.37.2, on amd64.
func Gather(ctx context.Context, kubernetes string) (*Set, error) {
	return GatherFor(ctx, kubernetes, "amd64")
}

// GatherFor fetches and builds what the cache lacks. It is safe to interrupt, and to run twice at once.
// For arm64 it needs the cross compiler aarch64-linux-gnu-gcc.
func GatherFor(ctx context.Context, kubernetes, arch string) (*Set, error) {
	pins, err := source.Requirements(source.BuildOptions{Kubernetes: kubernetes})
	if err != nil {
		return nil, err
	}
	g, err := newGatherer(arch)
	if err != nil {
		return nil, err
	}
	programs, err := g.kubernetes(ctx, pins.Kubernetes)
	if err != nil {
		return nil, err
	}
	set := &Set{Kubernetes: pins.Kubernetes, Arch: arch, Binaries: map[string]Blob{}}
	for _, name := range hostPrograms {
		if set.Binaries[name], err = g.file(ctx, filepath.Join(programs, name)); err != nil {
			return nil, err
		}
	}
	for _, release := range []struct {
		into    *Release
		version string
		gather  func(context.Context, string) (Blob, error)
	}{
		{&set.Containerd, pins.ContainerdVersion, g.containerd},
		{&set.Runc, pins.RuncVersion, g.runc},
		{&set.CNI, pins.CNIVersion, g.cniPlugins},
		{&set.Helm, pins.HelmVersion, g.helm},
	} {
		release.into.Version = release.version
		if release.into.Blob, err = release.gather(ctx, release.version); err != nil {
			return nil, err
		}
	}
	if err := g.addImages(ctx, set, pins, programs); err != nil {
		return nil, err
	}
	return set, nil
}

// S3Server returns the path of SeaweedFS's program. It is built from a large tree of modules, so it comes from conda-forge alone.
func S3Server(ctx context.Context) (string, error) {
	g, err := newGatherer("amd64")
	if err != nil {
		return "", err
	}
	dir, err := g.conda(ctx, "seaweedfs", []string{"seaweedfs==4.18"}, []string{"weed"})
	return filepath.Join(dir, "weed"), err
}

// Registry returns the path of Debian's docker-registry, for tests to run.
func Registry(ctx context.Context) (string, error) {
	g, err := newGatherer("amd64")
	if err != nil {
		return "", err
	}
	root, err := g.debian(ctx, "registry", "docker-registry")
	return filepath.Join(root, "usr/bin/docker-registry"), err
}
