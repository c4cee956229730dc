package seeding

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// snapshotActions gives the actions that come before and after a proposal is carried out.
func (p proposal) snapshotActions() (before, after []string) {
	if !p.next.StageOnly {
		switch {
		case !p.committed.installed():
			after = []string{"PreGuest", "PostInstall"}
		case slices.ContainsFunc(p.next.Hosts, func(h plan.Host) bool { return h.Joined > p.committed.status.Generation }):
			before, after = []string{"PreJoin"}, []string{"PreGuest", "PostJoin"}
		}
	}
	if len(p.removals()) > 0 {
		before = append(before, "PreClean")
	}
	return before, after
}

// snapshotsAt lists the paths of the ETCD plugins that have one of these actions.
func (s *Session) snapshotsAt(actions ...string) (paths []string) {
	for _, snapshot := range s.File.Snapshots {
		if slices.ContainsFunc(snapshot.Actions, func(a string) bool { return slices.Contains(actions, a) }) {
			paths = append(paths, snapshot.Path)
		}
	}
	return paths
}

func (s *Session) takeSnapshots(ctx context.Context, actions ...string) error {
	for _, typed := range s.snapshotsAt(actions...) {
		path, err := s.files.Path(typed)
		if err == nil {
			_, err = s.saveBackup(ctx, path)
		}
		if err != nil {
			return fmt.Errorf("the ETCD plugin for %s: %w", typed, err)
		}
		s.notef("saved a backup at %s", path)
	}
	return nil
}
