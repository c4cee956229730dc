// Package mirror serves the lab's materials on loopback with upstream's layout, so that the
// product builds the lab's cluster image with the code that it uses on the internet.
package mirror

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// Mirror is a running server that stands in for the Kubernetes downloads, GitHub's releases,
// Helm's downloads, registry.k8s.io and docker.io.
type Mirror struct {
	url string
	// sets has the same versions for each architecture.
	sets   []*materials.Set
	server *http.Server
}

// Start gathers what the cache lacks for a version such as v1.37.2 on amd64, and serves it.
// With a warm cache it needs no network.
func Start(ctx context.Context, kubernetes string) (*Mirror, error) {
	set, err := materials.Gather(ctx, kubernetes)
	if err != nil {
		return nil, err
	}
	return Serve(ctx, set)
}

// Serve serves one version's materials, a set for each architecture, on 127.0.0.1 until Close.
func Serve(ctx context.Context, sets ...*materials.Set) (*Mirror, error) {
	images, files := registry{}, downloads{}
	for _, set := range sets {
		files.add(set)
		for _, image := range set.Images {
			if err := images.add(image); err != nil {
				return nil, fmt.Errorf("image %s: %w", image.Repository, err)
			}
		}
	}
	routes := http.NewServeMux()
	routes.Handle("GET /v2/", images)
	routes.Handle("GET /", files)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the mirror: %w", err)
	}
	m := &Mirror{url: "http://" + listener.Addr().String(), sets: sets, server: &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}}
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

// BuildArgs are the flags that make `sealer-seed build` assemble the lab's image from this mirror.
func (m *Mirror) BuildArgs() []string {
	args := []string{
		"--kubernetes", m.sets[0].Kubernetes,
		"--kubernetes-mirror", m.url,
		"--github-mirror", m.url,
		"--helm-mirror", m.url,
		"--registry-mirror", "registry.k8s.io=" + m.url,
		"--registry-mirror", "docker.io=" + m.url,
		"--etcd-version", m.sets[0].EtcdTag,
		"--extra-image", "busybox:lab",
	}
	for _, set := range m.sets {
		args = append(args, "--arch", set.Arch)
	}
	return args
}

// Env is the environment that points a build with no flags at this mirror.
func (m *Mirror) Env() []string {
	return []string{
		"SEALER_KUBERNETES_MIRROR=" + m.url,
		"SEALER_GITHUB_MIRROR=" + m.url,
		"SEALER_HELM_MIRROR=" + m.url,
		"SEALER_REGISTRY_MIRRORS=registry.k8s.io=" + m.url + ",docker.io=" + m.url,
	}
}

// Registry is the host and port of its container images.
func (m *Mirror) Registry() string { return strings.TrimPrefix(m.url, "http://") }

// Close stops the server and drops its connections.
func (m *Mirror) Close() error { return m.server.Close() }
