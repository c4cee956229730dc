package teardown

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// A pod gets its own grace period, up to longestGrace.
	usualGrace, longestGrace = 30, 120
	graceAnnotation          = "io.kubernetes.pod.terminationGracePeriod"
	// flushTimeout bounds the wait for storage that no longer answers.
	flushTimeout = 30 * time.Second
)

// releaseVolumes gets pods' writes to their storage while the pod network, Services and storage
// drivers still work. It never fails: a host with a dead runtime or dead storage must be cleared too.
func releaseVolumes(ctx context.Context, entries journal.Entries) {
	runtime := host.DialCRI()
	defer runtime.Close()
	stopWriters(ctx, runtime)
	var flushes sync.WaitGroup
	for path := range entries.Owned {
		dir, err := filepath.EvalSymlinks(path)
		if err != nil || filepath.Base(path) != "kubelet" {
			continue
		}
		mounts, _ := mountsAt(dir + "/")
		for _, m := range mounts {
			flushes.Go(func() {
				if volume, err := os.OpenFile(m.Mountpoint, os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
					_ = unix.Syncfs(int(volume.Fd()))
					volume.Close()
				}
				_ = unix.Unmount(m.Mountpoint, unix.UMOUNT_NOFOLLOW) // one that is busy is detached later
			})
		}
	}
	flushed := make(chan struct{})
	go func() {
		flushes.Wait()
		close(flushed)
	}()
	sleep.Until(ctx, flushed, flushTimeout)
}

// stopWriters stops, as the kubelet would, the containers whose writes outlast them.
func stopWriters(ctx context.Context, runtime cri.RuntimeServiceClient) {
	asking, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, longestGrace*time.Second+flushTimeout)
	defer cancel()
	running, _ := runtime.ListContainers(asking, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
	}})
	var stops sync.WaitGroup
	for _, c := range running.GetContainers() {
		found, _ := runtime.ContainerStatus(asking, &cri.ContainerStatusRequest{ContainerId: c.Id})
		mounts := found.GetStatus().GetMounts()
		if c.Labels["io.kubernetes.pod.namespace"] == "kube-system" || slices.ContainsFunc(mounts, servesVolumes) ||
			!slices.ContainsFunc(mounts, outlastsPod) {
			continue
		}
		grace, err := strconv.ParseInt(c.Annotations[graceAnnotation], 10, 64)
		if err != nil {
			grace = usualGrace
		}
		stops.Go(func() {
			_, _ = runtime.StopContainer(
				ctx,
				&cri.StopContainerRequest{ContainerId: c.Id, Timeout: min(grace, longestGrace)},
			) // what stays is killed later
		})
	}
	stops.Wait()
}

// servesVolumes is true of a storage driver, which the writers need to the end.
func servesVolumes(m *cri.Mount) bool {
	return m.Propagation == cri.MountPropagation_PROPAGATION_BIDIRECTIONAL
}

func outlastsPod(m *cri.Mount) bool {
	_, inPod, _ := strings.Cut(m.HostPath, "/pods/")
	_, inPod, _ = strings.Cut(inPod, "/")
	return !m.Readonly &&
		!slices.ContainsFunc([]string{"etc-hosts", "containers/", "volumes/kubernetes.io~empty-dir/"}, func(own string) bool {
			return strings.HasPrefix(inPod, own)
		})
}
