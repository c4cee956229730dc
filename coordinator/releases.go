package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a zone is to mean the same on every laptop and host

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	releaseInterval = 10 * time.Minute
	releaseCheck    = 5 * time.Second
	releaseDeadline = time.Hour
)

func inWindow(w plan.Window) bool {
	if w.Duration == 0 {
		return true
	}
	zone, err := time.LoadLocation(w.TimeZone)
	return err == nil && w.Open(time.Now().In(zone))
}

// followReleases looks for a newer patch release when the window opens, after each change of the spec, and then every ten minutes.
func (t *leaderTerm) followReleases(ctx context.Context) {
	var looked time.Time
	var generation uint64
	for sleep.For(ctx, releaseCheck) {
		state, failure := t.machine.state(), ""
		if state.Spec.AutoUpgrade {
			switch {
			case !inWindow(state.Spec.Window):
				looked = time.Time{}
				continue
			case generation == state.Stamp.Generation && time.Since(looked) < releaseInterval, !t.atRest():
				continue
			default:
				looked, generation = time.Now(), state.Stamp.Generation
				if err := t.followRelease(ctx, state); err != nil {
					t.config.Log.Warn("no newer release was taken", "error", err)
					failure = err.Error()
				}
			}
		}
		t.mu.Lock()
		t.releaseFailure = failure
		t.mu.Unlock()
	}
}

// atRest keeps an upgrade that nobody watches from starting on a cluster in trouble.
func (t *leaderTerm) atRest() bool {
	state, desired, _ := t.look()
	return !state.Paused && desired.Summarize(t.observed()).Ready
}

func (t *leaderTerm) followRelease(ctx context.Context, state fsm.State) error {
	ctx, cancel := context.WithTimeout(ctx, releaseDeadline)
	defer cancel()
	running := state.Spec.Image
	colon := strings.LastIndex(running.Reference, ":")
	repository, access := running.Reference[:max(colon, 0)], source.AccessOf(state.Spec)
	tags, err := source.Tags(ctx, repository, access)
	if err != nil {
		return err
	}
	tag, found := plan.NewestPatch(running.Reference[colon+1:], tags)
	if !found {
		return nil
	}
	release, err := t.config.Store.Hold()
	if err != nil {
		return err
	}
	defer release()
	img, err := source.Pull(ctx, t.config.Store, repository+":"+tag, access, nil)
	if err != nil {
		return err
	}
	// This name keeps it until this host's plan names it.
	if err := t.config.Store.Tag(plan.NextImageName, img.Digest); err != nil {
		return err
	}
	spec := state.Spec
	spec.Image = img.Describe(repository + ":" + tag)
	spec.Image.Declared = cmp.Or(running.Declared, running.Reference)
	// The tag alone does not prove what the image holds.
	if err = plan.MayFollowVersion(running.Kubernetes, spec.Image.Kubernetes, 0); err == nil {
		_, err = planner.ReviewSpec(state.Spec, spec, planner.Versions(state))
	}
	if err != nil {
		return fmt.Errorf("%s is refused: %w", spec.Image.Reference, err)
	}
	t.config.Log.Info("following a newer release", "image", spec.Image.Reference)
	change := state.Propose(spec)
	change.Automatic = true
	return t.commit(
		entry{
			Change: fsm.Change{SetSpec: &change},
			Event:  &plan.Event{Kind: plan.EventAutomatic, Text: "upgrade to " + spec.Image.Reference + ", the newest patch release"},
		},
	)
}
