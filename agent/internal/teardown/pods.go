package teardown

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const podSlice = "kubepods.slice"

// emptyForeignRuntime removes our pods and images from a containerd that stays.
// Preflight saw that it had no pods, so all are ours.
func emptyForeignRuntime(ctx context.Context, entries journal.Entries) error {
	runtime := host.DialCRI()
	defer runtime.Close()
	pods, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return fmt.Errorf("list containerd's pods: %w; start containerd and run delete again", err)
	}
	var removals errgroup.Group
	removals.SetLimit(8)
	for _, pod := range pods.Items {
		removals.Go(func() error {
			if _, err := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.Id}); err != nil {
				return err
			}
			_, err := runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.Id})
			return err
		})
	}
	if err := removals.Wait(); err != nil {
		return fmt.Errorf("remove a pod: %w", err)
	}
	for reference := range entries.Images {
		if _, err := runtime.RemoveImage(ctx, &cri.RemoveImageRequest{Image: &cri.ImageSpec{Image: reference}}); err != nil {
			return fmt.Errorf("remove the image %s: %w", reference, err)
		}
	}
	return nil
}

// killShims ends the shims of our containerd, which outlive it by design.
func killShims(ctx context.Context) error {
	for {
		alive := 0
		links, _ := filepath.Glob("/proc/[0-9]*/exe")
		for _, link := range links {
			if program, _ := os.Readlink(link); strings.TrimSuffix(program, " (deleted)") == plan.BinDir+"/containerd-shim-runc-v2" {
				if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(link))); err == nil && unix.Kill(pid, unix.SIGKILL) == nil {
					alive++
				}
			}
		}
		if alive == 0 {
			return nil
		}
		if !sleep.For(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%d container shims do not end: %w", alive, context.Cause(ctx))
		}
	}
}

// stopPodSlice asks what is left of the pods to end, so that they can flush their
// volumes, and kills those that have not after a while.
func stopPodSlice(ctx context.Context) error {
	const grace = 5 * time.Second
	kill := time.AfterFunc(grace, func() {
		_ = host.WithDBus(ctx, func(conn *dbus.Conn) error { return conn.KillUnitWithTarget(ctx, podSlice, "all", int32(unix.SIGKILL)) })
	})
	defer kill.Stop()
	return host.Local.Systemd.Stop(ctx, podSlice)
}
