package seeding

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/product"
	"github.com/sealer-seed/sealer/plan"
)

// This file is the seed's part in sealer's templates, Configs and plugins.

// render needs the image only if what is rendered from has changed.
func (s *Session) render(ctx context.Context, committed, next plan.Spec, obtain imageSource) (plan.Rendered, error) {
	switch next.RenderInput() {
	case "":
		return plan.Rendered{}, nil
	case committed.Rendered.Input:
		return committed.Rendered, nil
	}
	img, err := s.store.Image(image.Digest(next.Image.Digest))
	if err != nil && next.Image.Digest != "" {
		img, err = obtain(ctx, next.Image.Reference, next.Image.Architectures)
	}
	switch {
	// Only a plan goes on without the image.
	case next.Image.Digest == "" || img == nil && err == nil:
		return committed.Rendered, nil
	case err != nil:
		return plan.Rendered{}, err
	case string(img.Digest) != next.Image.Digest:
		return plan.Rendered{}, fmt.Errorf("env and Configs are applied to the cluster's own image, and %s is another here; load that one, or give this one a new name", next.Image.Reference)
	}
	rendered, err := product.Render(s.store.Store, img, next, s.Progress.Note)
	if err != nil {
		return rendered, InputError{err}
	}
	return rendered, nil
}

func (v view) installed() bool { return len(v.spec.Hosts) > 0 && !v.spec.StageOnly }

// markArrivals records what decides a host's scripts: whether it founds the cluster, and as the first master.
func (s *Session) markArrivals(committed view, newcomers []*target) {
	for _, t := range newcomers {
		if t.entry.First = !committed.installed() && t == s.masters()[0]; committed.installed() {
			t.entry.Joined = committed.status.Generation + 1
		}
	}
}

// snapshotActions gives the actions that come before and after a proposal is carried out.
func (p proposal) snapshotActions() (before, after []string) {
	switch {
	case p.next.StageOnly:
	case !p.committed.installed():
		after = []string{"PreGuest", "PostInstall"}
	case slices.ContainsFunc(p.next.Hosts, func(h plan.Host) bool { return h.Joined > p.committed.status.Generation }):
		before, after = []string{"PreJoin"}, []string{"PreGuest", "PostJoin"}
	}
	if len(p.departures()) > 0 {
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
		path, err := s.dialer.Path(typed)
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

// runCleanScripts gives hosts that are about to be destroyed their last scripts.
func (s *Session) runCleanScripts(ctx context.Context) error {
	const script = `if [ -e "$3" ]; then exec "$1" uninstall --cluster-id "$2"; fi`
	roster, err := s.probe(ctx)
	if err != nil {
		s.notef("warning: no script runs before the hosts go: %v", err)
		return nil
	}
	return each(where(s.targets, func(t *target) bool { return reachable(t) && enrolled(t) }), func(t *target) error {
		_, err := t.run(ctx, nil, "sh", "-c", script, "sh", plan.AgentBinary, roster.ClusterID, plan.CleanScripts)
		return err
	})
}
