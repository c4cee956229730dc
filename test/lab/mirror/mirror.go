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

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// Mirror is a running server that stands in for the Kubernetes downloads, GitHub's releases,
// Helm's downloads, registry.k8s.io and docker.io.
type Mirror struct {
	url        string
	kubernetes string
	set        *materials.Set
	server     *http.Server
}

// Start gathers what the cache lacks for a version such as v1.34.3, and serves it on 127.0.0.1
// until Close. With a warm cache it needs no network.
func Start(ctx context.Context, kubernetes string) (*Mirror, error) {
	return start(ctx, kubernetes, false)
}

// StartWithAddons also serves the images of the built-in addons.
func StartWithAddons(ctx context.Context, kubernetes string) (*Mirror, error) {
	return start(ctx, kubernetes, true)
}

func start(ctx context.Context, kubernetes string, addons bool) (*Mirror, error) {
	defaults, err := source.Requirements(source.BuildOptions{Kubernetes: kubernetes})
	if err != nil {
		return nil, err
	}
	set, err := materials.Gather(ctx, defaults.Kubernetes)
	if err == nil && addons {
		err = set.GatherAddons(ctx)
	}
	if err != nil {
		return nil, err
	}
	return serve(ctx, defaults, set)
}

func serve(ctx context.Context, defaults source.Required, set *materials.Set) (*Mirror, error) {
	images, err := newRegistry(set.Images)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /v2/", images)
	routes.Handle("GET /", newDownloads(defaults, set))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the mirror: %w", err)
	}
	m := &Mirror{
		url:        "http://" + listener.Addr().String(),
		kubernetes: defaults.Kubernetes,
		set:        set,
		server:     &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute},
	}
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

// BuildArgs are the flags that make `sealer-seed build` assemble the lab's image from this mirror.
func (m *Mirror) BuildArgs() []string {
	return []string{
		"--kubernetes", m.kubernetes,
		"--arch", "amd64",
		"--kubernetes-mirror", m.url,
		"--github-mirror", m.url,
		"--helm-mirror", m.url,
		"--registry-mirror", "registry.k8s.io=" + m.url,
		"--registry-mirror", "docker.io=" + m.url,
		"--containerd-version", m.set.Containerd.Version,
		"--runc-version", m.set.Runc.Version,
		"--cni-version", m.set.CNI.Version,
		"--extra-image", "busybox:lab",
	}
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
