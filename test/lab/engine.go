//go:build linux

package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/sealer-seed/sealer/packaging/hostimage"
)

// withEngine gives work a client of the lab's own engine, for what the product never asks of one.
func withEngine(work func(*client.Client) error) error {
	api, err := client.New(client.WithHost(dockerHost))
	if err != nil {
		return err
	}
	defer api.Close()
	return work(api)
}

func pingEngine(ctx context.Context) error {
	return withEngine(func(api *client.Client) error {
		_, err := api.Info(ctx, client.InfoOptions{})
		return err
	})
}

// killContainer stops a host as a power cut would, and returns when it is off.
func killContainer(ctx context.Context, name string) error {
	err := withEngine(func(api *client.Client) error {
		_, err := api.ContainerKill(ctx, name, client.ContainerKillOptions{})
		return err
	})
	// A conflict means that it is off already.
	if err != nil && !errdefs.IsConflict(err) {
		return fmt.Errorf("kill container %s: %w", name, err)
	}
	return awaitExit(ctx, name)
}

func awaitExit(ctx context.Context, name string) error {
	return withEngine(func(api *client.Client) error {
		wait := api.ContainerWait(ctx, name, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		select {
		case <-wait.Result:
			return nil
		case err := <-wait.Error:
			return fmt.Errorf("wait for container %s to stop: %w", name, err)
		}
	})
}

// packagesOf lists the Debian packages that a host image's recipe installs.
func packagesOf(recipe hostimage.Recipe) ([]string, error) {
	files := tar.NewReader(bytes.NewReader(recipe.Context))
	for {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("look for packages.txt in the host image's recipe: %w", err)
		}
		if header.Name == "packages.txt" {
			text, err := io.ReadAll(files)
			return strings.Fields(string(text)), err
		}
	}
}
