package actions

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// snapshotActions gives the actions that come before and after a proposal is carried out.
func (p proposal) snapshotActions() (before, after []string) {
	if !p.next.StageOnly {
		switch {
		case !p.committed.Installed():
			after = []string{"PreGuest", "PostInstall"}
		case slices.ContainsFunc(p.next.Hosts, func(h plan.Host) bool { return h.Joined > p.committed.Status.Generation }):
			before, after = []string{"PreJoin"}, []string{"PreGuest", "PostJoin"}
		}
	}
	if len(p.removals()) > 0 {
		before = append(before, "PreClean")
	}
	return before, after
}

// snapshotsAt lists the paths of the ETCD plugins that have one of these actions.
func snapshotsAt(file *clusterfile.File, actions ...string) (paths []string) {
	for _, snapshot := range file.Snapshots {
		if slices.ContainsFunc(snapshot.Actions, func(a string) bool { return slices.Contains(actions, a) }) {
			paths = append(paths, snapshot.Path)
		}
	}
	return paths
}

func takeSnapshots(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, actions ...string) error {
	for _, typed := range snapshotsAt(f.File, actions...) {
		path, err := userfiles.Dir(f.Dir).Path(typed)
		if err == nil {
			_, err = saveBackup(ctx, f, hosts, path)
		}
		if err != nil {
			return fmt.Errorf("the ETCD plugin for %s: %w", typed, err)
		}
		f.Notef("saved a backup at %s", path)
	}
	return nil
}
