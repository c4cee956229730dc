//go:build linux

package lab

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// thawPods keeps thawing the lab's cgroups until stop is called, for as long as hosts are being killed.
// Under cgroup v1, runc freezes a new container for a moment. If runc is killed just then, the container
// stays frozen, and no signal ends it or its host.
func thawPods(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			_ = filepath.WalkDir("/sys/fs/cgroup/freezer/"+labName, func(path string, _ fs.DirEntry, _ error) error {
				if filepath.Base(path) == "freezer.state" {
					_ = os.WriteFile(path, []byte("THAWED"), 0o600) // the group may be gone by now
				}
				return nil
			})
		}
	}()
	return stop
}
