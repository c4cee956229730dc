package runner

import (
	"log/slog"
	"time"

	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
)

// effort is the work on one step, over all its tries.
type effort struct {
	generation    uint64
	began         time.Time
	acted, failed bool
	// reason is why the last failure that was recorded blocked a change, if it did.
	reason string
	log    *slog.Logger
}

func (r *Runner) effortAt(whole plan.Plan, step plan.Step) *effort {
	if e := r.efforts[step.Kind]; e == nil || e.generation != whole.Stamp.Generation {
		r.efforts[step.Kind] = &effort{generation: whole.Stamp.Generation, began: r.config.Now(), log: r.config.Log.With("step", step.Kind)}
	}
	return r.efforts[step.Kind]
}

// conclude keeps out of the history a step that only found things as they were, so an idle host writes nothing.
func (r *Runner) conclude(whole plan.Plan, step plan.Step, heldBefore bool) {
	e, now := r.efforts[step.Kind], r.config.Now()
	delete(r.efforts, step.Kind)
	if heldBefore && !e.acted {
		return
	}
	e.log.Info("step done", "took", now.Sub(e.began).Round(time.Millisecond))
	if e.acted || e.failed || r.config.Journal.Read().AppliedGeneration != whole.Stamp.Generation {
		r.config.History.Span(history.Span{Name: string(step.Kind), Phase: step.Phase, Began: e.began, Ended: now})
	}
}
