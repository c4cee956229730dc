package materials

import (
	"context"
	"path/filepath"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

const traefikVersion = "3.7.1"

// GatherAddons adds the images of the built-in addons. They take minutes to build, so Gather leaves them out.
func (set *Set) GatherAddons(ctx context.Context) error {
	c, err := openCache()
	if err != nil {
		return err
	}
	tools, err := c.conda(ctx, "addons", []string{"traefik==" + traefikVersion}, []string{"bin/traefik"})
	if err != nil {
		return err
	}
	metrics, err := c.goTool(ctx, "sigs.k8s.io/metrics-server/cmd/metrics-server")
	if err != nil {
		return err
	}
	libc, err := c.debian(ctx, "libc", "libc6")
	if err != nil {
		return err
	}
	busybox, err := c.debian(ctx, "busybox", "busybox-static")
	if err != nil {
		return err
	}
	for _, image := range []struct {
		repository, program string
		entrypoint          []string
	}{
		{"metrics-server/metrics-server", metrics, []string{"/metrics-server"}},
		{"library/traefik", filepath.Join(tools, "traefik"), []string{"/traefik"}},
		// The lab has no Fluent Bit. This stand-in ignores its arguments, and lets the addon's objects be made.
		{"fluent/fluent-bit", filepath.Join(busybox, "root/bin/busybox"), []string{"/busybox", "sh", "-c", "exec /busybox sleep 1d", "sh"}},
	} {
		layer, err := c.archive(ctx, "layer", append(libcLayer(libc), member{Name: image.entrypoint[0][1:], From: image.program})...)
		if err != nil {
			return err
		}
		set.Images = append(set.Images, Image{Repository: image.repository, Config: v1.ImageConfig{Entrypoint: image.entrypoint}, Layers: []Blob{layer}})
	}
	return nil
}
