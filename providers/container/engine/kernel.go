package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// LoadBridgeFilter has the engine load br_netfilter, which needs no root here. From 27.3 on Docker
// does so only for a network that keeps its containers apart, so one is made and removed.
func (e *Engine) LoadBridgeFilter(ctx context.Context, group string) error {
	// No group's name holds an underscore.
	name := networkName(group) + "_br_netfilter"
	remove := func() error {
		if _, err := e.api.NetworkRemove(ctx, name, client.NetworkRemoveOptions{}); !errdefs.IsNotFound(err) {
			return err
		}
		return nil
	}
	// A seed that was killed may have left it.
	err := remove()
	if err == nil {
		_, err = e.api.NetworkCreate(ctx, name, client.NetworkCreateOptions{
			Driver: "bridge", Internal: true, Labels: groupLabels(group),
			Options: map[string]string{"com.docker.network.bridge.enable_icc": "false"},
		})
	}
	if err = errors.Join(err, remove()); err != nil {
		return fmt.Errorf(
			"have the Docker engine at %s load br_netfilter: %w; run `sudo modprobe br_netfilter` on its machine",
			e.api.DaemonHost(),
			err,
		)
	}
	return nil
}

// countInotify prints the limit, and the instances that root's processes hold. Processes that end meanwhile make find complain.
const countInotify = `cat /proc/sys/fs/inotify/max_user_instances
find /proc/[0-9]*/fd -maxdepth 1 -user 0 -lname anon_inode:inotify 2>/dev/null | wc -l`

// Inotify tells how many inotify instances root may have on the engine's machine, where all hosts
// draw on one allowance, and how many it has. It asks in a short-lived container of an image.
func (e *Engine) Inotify(ctx context.Context, image string) (limit, used int, _ error) {
	created, err := e.api.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config: &container.Config{Image: image, Entrypoint: []string{"sh", "-c", countInotify}},
		HostConfig: &container.HostConfig{
			AutoRemove: true, NetworkMode: "none", PidMode: "host",
			CapAdd: []string{"SYS_PTRACE"}, SecurityOpt: []string{"apparmor=unconfined", "label=disable"},
		},
	})
	if err != nil {
		return 0, 0, err
	}
	// One that never starts does not remove itself.
	defer func() { _ = e.Remove(context.WithoutCancel(ctx), created.ID) }()
	stream, err := e.api.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return 0, 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if _, err := e.api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return 0, 0, err
	}
	var output bytes.Buffer
	if _, err := stdcopy.StdCopy(&output, &output, stream.Reader); err != nil {
		return 0, 0, err
	}
	if _, err := fmt.Sscan(output.String(), &limit, &used); err != nil {
		return 0, 0, fmt.Errorf("read %q: %w", lastLines(output.String()), err)
	}
	return limit, used, nil
}
