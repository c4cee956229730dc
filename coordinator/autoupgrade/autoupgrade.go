// Package autoupgrade has the leader follow the patch releases of the cluster's image.
package autoupgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	checkInterval = 5 * time.Second
	lookInterval  = 10 * time.Minute
	pullDeadline  = time.Hour
)

// Controller pulls a newer release into the host's own store, and commits it.
func Controller(store *image.Store) coordinator.Controller {
	return coordinator.Controller{Name: "auto-upgrade", Interval: checkInterval, Begin: func(leader coordinator.Leader) coordinator.Reconcile {
		return (&follower{Leader: leader, store: store}).reconcile
	}}
}

type follower struct {
	coordinator.Leader
	store *image.Store
	// The rest is of the last look for a release.
	looked     time.Time
	generation uint64
	failure    error
}

// reconcile looks when the window opens, after each change of the spec, and then every ten minutes.
func (f *follower) reconcile(ctx context.Context) error {
	if !f.State().Spec.AutoUpgrade {
		f.failure = nil
		return nil
	}
	desired, o := f.Desired(), f.Observed()
	state := desired.Committed()
	if o.WindowClosed {
		f.looked = time.Time{}
		return f.failure
	}
	due := f.generation != state.Stamp.Generation || time.Since(f.looked) >= lookInterval
	// An upgrade that nobody watches must not start on a cluster in trouble.
	if !due || !state.Spec.AutoUpgrade || state.Paused || !desired.Summarize(o).Ready {
		return f.failure
	}
	f.looked, f.generation, f.failure = time.Now(), state.Stamp.Generation, nil
	if err := f.follow(ctx, state); err != nil {
		f.failure = fmt.Errorf("management.autoUpgrade: %w", err)
	}
	return f.failure
}

func (f *follower) follow(ctx context.Context, state fsm.State) error {
	ctx, cancel := context.WithTimeout(ctx, pullDeadline)
	defer cancel()
	running := state.Spec.Image
	colon := strings.LastIndex(running.Reference, ":")
	repository := running.Reference[:max(colon, 0)]
	access, err := source.AccessOf(state.Spec)
	if err != nil {
		return err
	}
	newest, err := newestTrusted(ctx, repository, running.Reference[colon+1:], state.Spec.Trust.Keys, access)
	if newest.reference == "" {
		return err
	}
	return errors.Join(err, f.upgrade(ctx, state, newest, access))
}

func (f *follower) upgrade(ctx context.Context, state fsm.State, to release, access source.Access) error {
	letGo, err := f.store.Hold()
	if err != nil {
		return err
	}
	defer letGo()
	img, err := source.Pull(ctx, f.store, to.pinned, access, nil)
	if err != nil {
		return err
	}
	// This name keeps it until this host's plan names it.
	if err := f.store.Tag(plan.NextImageName, img.Digest); err != nil {
		return err
	}
	spec, running := state.Spec, state.Spec.Image
	spec.Image, spec.Trust.Signature = img.Describe(to.reference), to.signature
	spec.Image.Declared = cmp.Or(running.Declared, running.Reference)
	// The tag alone does not prove what the image holds.
	if err = plan.MayFollowVersion(running.Kubernetes, spec.Image.Kubernetes, 0); err == nil {
		_, err = planner.ReviewSpec(state.Spec, spec, planner.Versions(state))
	}
	if err := cmp.Or(err, signing.CheckSpec(spec)); err != nil {
		return fmt.Errorf("%s is refused: %w", spec.Image.Reference, err)
	}
	change := state.Propose(spec)
	change.Automatic = true
	return f.CommitWithEvent(change, plan.Event{
		Kind: plan.EventAutomatic, Text: "upgrade to " + spec.Image.Reference + ", the newest patch release",
	})
}
