// Package engine runs hosts as containers of a Docker engine. It knows nothing
// of Clusterfiles: hosts belong to a named group, which shares one network.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// Labels by which a group's containers and network are found again.
const (
	groupLabel   = "io.sealer.group"
	formatLabel  = "io.sealer.format"
	addressLabel = "io.sealer.address"
	// portsLabel lists a host's published ports, which an engine does not report for stopped containers.
	portsLabel = "io.sealer.ports"
	format     = "1"
)

// Engine is a connection to a Docker engine.
type Engine struct{ api *client.Client }

// Connect picks the engine as the docker command does: DOCKER_HOST, else the
// current context, else the default socket. It does not contact it yet.
func Connect() (*Engine, error) {
	options, err := contextOptions()
	if err != nil {
		return nil, err
	}
	api, err := client.New(append([]client.Opt{client.FromEnv}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("set up the Docker client (check DOCKER_HOST and DOCKER_CERT_PATH): %w", err)
	}
	return &Engine{api: api}, nil
}

// Size is an amount of processors and memory; a zero field means no limit.
type Size struct {
	CPUs        float64
	MemoryBytes int64
}

// Capacity is the size of the engine's machine.
func (e *Engine) Capacity(ctx context.Context) (Size, error) {
	result, err := e.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return Size{}, e.unreachable(err)
	}
	if result.Info.OSType != "linux" {
		return Size{}, fmt.Errorf(
			"the Docker engine at %s runs %s containers; switch it to Linux containers",
			e.api.DaemonHost(),
			result.Info.OSType,
		)
	}
	return Size{CPUs: float64(result.Info.NCPU), MemoryBytes: result.Info.MemTotal}, nil
}

// CheckKind refuses an engine whose containers cannot be hosts. A kubelet and its containerd need the machine's own root.
func (e *Engine) CheckKind(ctx context.Context) error {
	version, versionErr := e.api.ServerVersion(ctx, client.ServerVersionOptions{})
	info, infoErr := e.api.Info(ctx, client.InfoOptions{})
	if err := cmp.Or(versionErr, infoErr); err != nil {
		return e.unreachable(err)
	}
	var kind string
	switch {
	case slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" }):
		kind = "Podman"
	case slices.Contains(info.Info.SecurityOptions, "name=rootless"):
		kind = "rootless Docker"
	case slices.Contains(info.Info.SecurityOptions, "name=userns"):
		kind = "Docker with userns-remap"
	default:
		return nil
	}
	return fmt.Errorf(
		"the engine at %s is %s, which the CONTAINER provider does not support; name a Docker engine whose containers run as root, with DOCKER_HOST or `docker context use`",
		e.api.DaemonHost(),
		kind,
	)
}

func (e *Engine) unreachable(err error) error {
	return fmt.Errorf("ask the Docker engine at %s (start it, or set DOCKER_HOST): %w", e.api.DaemonHost(), err)
}

func groupLabels(group string) map[string]string {
	return map[string]string{groupLabel: group, formatLabel: format}
}

func inGroup(group string) client.Filters {
	return client.Filters{}.Add("label", groupLabel+"="+group)
}

func checkFormat(name string, labels map[string]string) error {
	if got := labels[formatLabel]; got != format {
		return fmt.Errorf(
			"%s is labelled with format %q and this program knows format %s; use the newer sealer-seed that made it",
			name,
			got,
			format,
		)
	}
	return nil
}
