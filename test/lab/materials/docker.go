package materials

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/packaging/image/source"
)

const (
	// DockerVersion is the current Docker, which Debian does not have.
	DockerVersion = "29.8.0"
	// mobyVersion is what the Go module calls that release: see its releases/versions.yaml.
	mobyVersion = "v2.0.0-beta.24"
	mobyModule  = "github.com/moby/moby/v2"
)

// Docker returns a directory with the static programs of the current Docker engine, for amd64.
// Its containerd and runc are those of the lab's Kubernetes.
func Docker(ctx context.Context) (string, error) {
	pins, err := source.Requirements(source.BuildOptions{Kubernetes: Kubernetes})
	if err != nil {
		return "", err
	}
	g, err := newGatherer("amd64")
	if err != nil {
		return "", err
	}
	engine, err := g.build(ctx, "docker", goBuild{
		Module: mobyModule, Version: mobyVersion, Programs: programsOf(mobyModule, "cmd/dockerd", "cmd/docker-proxy"),
		Tags: "nri_no_wasm", Stamps: map[string]string{mobyModule + "/dockerversion.Version": DockerVersion},
	})
	if err != nil {
		return "", err
	}
	containerd, err := g.containerd(ctx, pins.ContainerdVersion)
	if err != nil {
		return "", err
	}
	runc, err := g.runc(ctx, pins.RuncVersion)
	if err != nil {
		return "", err
	}
	return g.entry(ctx, "docker-engine", []string{engine, containerd.Path, runc.Path}, func(dir string) error {
		if _, err := run(ctx, dir, "tar", "--extract", "--strip-components=1", "--file", containerd.Path); err != nil {
			return err
		}
		for name, from := range map[string]string{
			"dockerd":      filepath.Join(engine, "dockerd"),
			"docker-proxy": filepath.Join(engine, "docker-proxy"),
			"runc":         runc.Path,
		} {
			if _, err := run(ctx, dir, "install", from, name); err != nil {
				return err
			}
		}
		return os.Chmod(dir, 0o755)
	})
}
