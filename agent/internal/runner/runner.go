// Package runner keeps a host on its newest plan: it runs the steps in order,
// retries what fails, and goes over them again when all have held.
package runner

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/record"
)

const (
	recheckInterval = 10 * time.Second
	firstRetry      = 500 * time.Millisecond
	slowestRetry    = 30 * time.Second
)

// Performer carries out single steps.
type Performer interface {
	Knows(plan.StepKind) bool
	Remedy(plan.StepKind) string
	// Perform converges on a step. With recheck, the step has held before.
	Perform(ctx context.Context, whole plan.Plan, step plan.Step, recheck bool) error
}

// Config is what a Runner needs.
type Config struct {
	ClusterID, HostID string
	// PlanPath keeps the newest plan, so the host converges after a boot with no master in reach.
	PlanPath  string
	Journal   *journal.Journal
	Performer Performer
	Log       *slog.Logger
}

// Runner is safe for concurrent use.
type Runner struct {
	config  Config
	newPlan chan struct{}
	changed chan struct{}

	mu   sync.Mutex
	plan plan.Plan
	// held has the steps of the plan that were last found true.
	held      map[plan.StepKind]bool
	converged bool
	current   plan.Step
	abandon   context.CancelFunc
	failure   *plan.Failure
}

// New loads the stored plan, if there is one.
func New(config Config) (*Runner, error) {
	stored, found, err := record.Load[plan.Plan](config.PlanPath)
	if err != nil {
		return nil, err
	}
	if !found {
		stored.Stamp.ClusterID = config.ClusterID
	}
	return &Runner{
		config: config, plan: stored, held: map[plan.StepKind]bool{}, abandon: func() {},
		newPlan: make(chan struct{}, 1), changed: make(chan struct{}, 1),
	}, nil
}

// Plan is the newest plan. Before the first, it has no steps.
func (r *Runner) Plan() plan.Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.plan
}

// Changed signals, to one receiver, that the report may differ.
func (r *Runner) Changed() <-chan struct{} { return r.changed }

// Accept stores a plan and turns to it, or says why it is refused. The step under
// way is abandoned only if the new plan asks for something else.
func (r *Runner) Accept(next plan.Plan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := next.MayFollow(r.plan.Stamp, r.config.HostID); err != nil {
		return err
	}
	for _, step := range next.Steps {
		if !r.config.Performer.Knows(step.Kind) {
			return fmt.Errorf("the plan has the step %q, which this agent does not know", step.Kind)
		}
	}
	if err := record.Save(r.config.PlanPath, next); err != nil {
		return err
	}
	for _, before := range r.plan.Steps {
		if after, _ := next.Step(before.Kind); next.Image.Digest == r.plan.Image.Digest && reflect.DeepEqual(before, after) {
			continue
		}
		delete(r.held, before.Kind)
		if before.Kind == r.current.Kind {
			r.abandon()
		}
	}
	// The new plan may be the fix, so an old failure no longer speaks for the host.
	r.plan, r.converged, r.failure = next, false, nil
	signal(r.newPlan)
	signal(r.changed)
	return nil
}

// Report says how far the plan has come.
func (r *Runner) Report() plan.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := plan.Report{
		Stamp: r.plan.Stamp, Converged: r.converged, Failure: r.failure, Phase: plan.PhasePreflight,
		AppliedGeneration: r.config.Journal.Read().AppliedGeneration,
	}
	for _, step := range r.plan.Steps {
		if r.held[step.Kind] {
			report.Done = append(report.Done, step.Kind)
		}
		if report.Step == "" {
			if report.Phase = step.Phase; !r.held[step.Kind] {
				report.Step = step.Kind
			}
		}
	}
	return report
}

// Run converges until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for {
		select {
		case <-time.After(r.Pass(ctx)):
		case <-r.newPlan:
		case <-ctx.Done():
			return
		}
	}
}

// Pass goes over the plan once, and returns how long to rest before the next pass.
func (r *Runner) Pass(ctx context.Context) time.Duration {
	whole := r.Plan()
	for _, step := range whole.Steps {
		stepCtx, recheck, ok := r.begin(ctx, whole.Stamp, step)
		if !ok {
			return 0
		}
		began := time.Now()
		err := r.config.Performer.Perform(stepCtx, whole, step, recheck)
		if stepCtx.Err() != nil {
			return 0
		}
		if rest, failed := r.end(step, err); failed {
			r.config.Log.Warn("step failed", "step", step.Kind, "error", err)
			return rest
		}
		if !recheck {
			r.config.Log.Info("step done", "step", step.Kind, "took", time.Since(began).Round(time.Millisecond))
		}
	}
	r.finish(whole)
	return recheckInterval
}

// begin refuses to start a step of a plan that has been superseded.
func (r *Runner) begin(ctx context.Context, stamp plan.Stamp, step plan.Step) (stepCtx context.Context, recheck, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan.Stamp != stamp || ctx.Err() != nil {
		return nil, false, false
	}
	r.abandon()
	stepCtx, r.abandon = context.WithCancel(ctx)
	r.current = step
	return stepCtx, r.held[step.Kind], true
}

func (r *Runner) end(step plan.Step, err error) (rest time.Duration, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	attempts := 0
	if r.failure != nil && r.failure.Step == string(step.Kind) {
		attempts, r.failure = r.failure.Attempts, nil
	}
	if err != nil || !r.held[step.Kind] {
		signal(r.changed)
	}
	if r.held[step.Kind] = err == nil; err == nil {
		return 0, false
	}
	r.converged = false
	r.failure = command.Failure(string(step.Kind), err, attempts+1, r.config.Performer.Remedy(step.Kind))
	return min(firstRetry<<min(attempts, 10), slowestRetry), true
}

func (r *Runner) finish(whole plan.Plan) {
	if len(whole.Steps) == 0 {
		return
	}
	if whole.Awaits == "" {
		if err := r.config.Journal.Write(func(e *journal.Entries) { e.AppliedGeneration = whole.Stamp.Generation }); err != nil {
			r.config.Log.Warn("the journal cannot be written", "error", err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan.Stamp == whole.Stamp && !r.converged {
		r.converged, r.failure = true, nil
		signal(r.changed)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
