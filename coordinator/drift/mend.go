package drift

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
)

// target is drift that can be mended, with the survey that has found it.
type target struct {
	plan.Drift
	survey *survey
}

func (s *survey) targets() []target {
	if s.failed {
		return nil
	}
	return lists.Map(lists.Filter(s.drift, plan.Drift.IsChange), func(d plan.Drift) target { return target{d, s} })
}

func (t target) isAbout(d plan.Drift) bool {
	return d.IsChange() && d.Object == t.Object && d.Deleted == t.Deleted
}

// outcome is what has come of mending, and the change that records it.
type outcome struct {
	mended   []plan.Drift
	failures []failure
	change   fsm.RecordMends
}

type failure struct {
	addon planner.Addon
	text  string
}

// mend stops at a new spec, which may have an object deleted, and at a pause.
func (w *Watcher) mend(ctx context.Context, state fsm.State, targets []target) (done outcome) {
	for _, t := range targets {
		if w.overtaken(state) {
			break
		}
		changed, err := true, error(nil)
		if t.Object.Kind == plan.ReleaseKind {
			done.change.Reapplied = append(done.change.Reapplied, t.Addon)
		} else {
			changed, err = t.survey.putBack(ctx, w.api, t.Drift)
		}
		if err != nil {
			done.failures = append(done.failures, failure{t.survey.addon, cannotMend(t.Drift, err)})
			continue
		}
		t.survey.drift = slices.DeleteFunc(slices.Clone(t.survey.drift), t.isAbout)
		if !changed {
			continue
		}
		done.mended = append(done.mended, t.Drift)
		if kube.IsAwaited(t.Object) && !slices.Contains(done.change.Awaited, t.Addon) {
			done.change.Awaited = append(done.change.Awaited, t.Addon)
		}
	}
	return done
}

func (w *Watcher) overtaken(state fsm.State) bool {
	now := w.leader.State()
	return now.Paused || now.Stamp.Generation != state.Stamp.Generation
}

func cannotMend(d plan.Drift, err error) string {
	return fmt.Sprintf("%s, and the API does not take it back: %s", d, kube.Reason(d.Object, err))
}

// record shows the drift as gone only afterwards, so the cluster is not ready between a workload's return and the wait for it.
func (w *Watcher) record(change fsm.RecordMends, mended []plan.Drift, by string) error {
	defer w.publish()
	if len(mended) == 0 {
		return nil
	}
	return w.leader.CommitWithEvent(change, planner.MendedEvent(mended, by))
}
