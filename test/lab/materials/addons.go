package materials

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/plan"
)

// addonImage returns a built-in addon's image without its registry, and that image's tag.
func addonImage(addon string) (name, tag string) {
	_, name, _ = strings.Cut(plan.AddonImages[addon], "/")
	_, tag, _ = strings.Cut(name, ":")
	return name, tag
}

// GatherAddons adds the images of the built-in addons. They take minutes to build, so Gather leaves them out.
// Traefik's module lacks its web pages, so it comes from conda-forge alone.
func (set *Set) GatherAddons(ctx context.Context) error {
	g, err := newGatherer(set.Arch)
	if err != nil {
		return err
	}
	const metricsModule = "sigs.k8s.io/metrics-server"
	metricsImage, metricsVersion := addonImage(plan.MetricsServer)
	metrics, err := g.build(
		ctx,
		"metrics-server",
		goBuild{Module: metricsModule, Version: metricsVersion, Programs: programsOf(metricsModule, "cmd/metrics-server")},
	)
	if err != nil {
		return err
	}
	traefikImage, traefikVersion := addonImage(plan.Ingress)
	traefik, err := g.conda(ctx, "traefik", []string{"traefik==" + strings.TrimPrefix(traefikVersion, "v")}, []string{"traefik"})
	if err != nil {
		return err
	}
	loggingImage, _ := addonImage(plan.Logging)
	busybox, err := g.debian(ctx, "busybox", "busybox-static")
	if err != nil {
		return err
	}
	libc, err := g.libcLayer(ctx)
	if err != nil {
		return err
	}
	for _, image := range []struct {
		name, program string
		entrypoint    []string
	}{
		{metricsImage, filepath.Join(metrics, "metrics-server"), []string{"/metrics-server"}},
		{traefikImage, filepath.Join(traefik, "traefik"), []string{"/traefik"}},
		// The lab has no Fluent Bit. This stand-in ignores its arguments, and lets the addon's objects be made.
		{loggingImage, filepath.Join(busybox, "bin/busybox"), []string{"/busybox", "sh", "-c", "exec /busybox sleep 1d", "sh"}},
	} {
		if err := g.addImage(
			ctx,
			set,
			image.name,
			v1.ImageConfig{Entrypoint: image.entrypoint},
			libc,
			layer{{Name: image.entrypoint[0][1:], From: image.program}},
		); err != nil {
			return err
		}
	}
	return nil
}

// AddProgram adds the image REPOSITORY:TAG, which runs a Go program of one file that needs only the standard library.
func (set *Set) AddProgram(ctx context.Context, name, source string) error {
	g, err := newGatherer(set.Arch)
	if err != nil {
		return err
	}
	dir, err := g.entry(ctx, "program-"+g.arch, source, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644); err != nil {
			return err
		}
		_, err := run(ctx, dir, append(goBuild{}.command(g.arch, "program"), "main.go")...)
		return err
	})
	if err != nil {
		return err
	}
	program := layer{{Name: "program", From: filepath.Join(dir, "program")}}
	return g.addImage(ctx, set, name, v1.ImageConfig{Entrypoint: []string{"/program"}}, program)
}
