package materials

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// pack archives a recipe's programs under a folder, as upstream's release has them.
func (g gatherer) pack(ctx context.Context, name, folder string, b goBuild) (Blob, error) {
	dir, err := g.build(ctx, name, b)
	if err != nil {
		return Blob{}, err
	}
	var members []member
	for _, program := range slices.Sorted(maps.Keys(b.Programs)) {
		members = append(members, member{Name: folder + "/" + program, From: filepath.Join(dir, program)})
	}
	return g.archive(ctx, name, members...)
}

// programsOf names each of a module's packages after its folder.
func programsOf(module string, packages ...string) map[string]string {
	programs := map[string]string{}
	for _, pkg := range packages {
		programs[path.Base(pkg)] = module + "/" + pkg
	}
	return programs
}

func (g gatherer) containerd(ctx context.Context, version string) (Blob, error) {
	module := "github.com/containerd/containerd"
	if major, _, _ := strings.Cut(version, "."); major != "1" {
		module += "/v" + major
	}
	return g.pack(ctx, "containerd", "bin", goBuild{
		Module: module, Version: "v" + version, Programs: programsOf(module, "cmd/containerd", "cmd/containerd-shim-runc-v2", "cmd/ctr"),
		Stamps: map[string]string{module + "/version.Version": "v" + version},
	})
}

// runc is static and has seccomp, as upstream's release.
func (g gatherer) runc(ctx context.Context, version string) (Blob, error) {
	const module = "github.com/opencontainers/runc"
	seccomp, err := g.debian(ctx, "seccomp", "libseccomp-dev")
	if err != nil {
		return Blob{}, err
	}
	dir, err := g.build(ctx, "runc", goBuild{
		Module: module, Version: "v" + version, Programs: map[string]string{"runc": module},
		Tags: "seccomp,netgo,osusergo,urfave_cli_no_docs", LDFlags: "-linkmode external -extldflags -static",
		// The flags are given here, so pkg-config is not needed.
		Env: []string{"CGO_ENABLED=1", "CC=" + g.triplet + "-gcc", "PKG_CONFIG=true",
			"CGO_CPPFLAGS=-I" + seccomp + "/usr/include", "CGO_LDFLAGS=" + filepath.Join(seccomp, "usr/lib", g.triplet, "libseccomp.a")},
	})
	if err != nil {
		return Blob{}, err
	}
	return g.file(ctx, filepath.Join(dir, "runc"))
}

func (g gatherer) cniPlugins(ctx context.Context, version string) (Blob, error) {
	const module = "github.com/containernetworking/plugins"
	return g.pack(ctx, "cni-plugins", ".", goBuild{
		Module: module, Version: "v" + version, Stamps: map[string]string{module + "/pkg/utils/buildversion.BuildVersion": "v" + version},
		Programs: programsOf(module+"/plugins", "main/bridge", "main/loopback", "main/ptp", "ipam/host-local", "ipam/static",
			"meta/bandwidth", "meta/firewall", "meta/portmap", "meta/tuning"),
	})
}

// helmOnCondaForge is what the older Kubernetes releases pin.
const helmOnCondaForge = "3.19.0"

func (g gatherer) helm(ctx context.Context, version string) (Blob, error) {
	folder := "linux-" + g.arch
	if !g.hasConda() || version != helmOnCondaForge {
		module := "helm.sh/helm/v" + strings.Split(version, ".")[0]
		recipe := goBuild{Module: module, Version: "v" + version}
		if version != helmOnCondaForge {
			recipe = besideKubernetes(module, "v"+version)
		}
		recipe.Programs, recipe.Stamps = programsOf(module, "cmd/helm"), map[string]string{module + "/internal/version.version": "v" + version}
		return g.pack(ctx, "helm", folder, recipe)
	}
	dir, err := g.conda(ctx, "helm", []string{"kubernetes-helm==" + version}, []string{"helm"})
	if err != nil {
		return Blob{}, err
	}
	return g.archive(ctx, "helm", member{Name: folder + "/helm", From: filepath.Join(dir, "helm")})
}
