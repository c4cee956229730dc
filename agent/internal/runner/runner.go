// Package runner keeps a host on its newest plan: it runs the steps in order,
// retries what fails, and goes over them again when all have held.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	recheckInterval = 10 * time.Second
	firstRetry      = 500 * time.Millisecond
	slowestRetry    = 15 * time.Second
	// waitingGrace is how long a step may wait for another program before that counts as a failure.
	waitingGrace = 2 * time.Minute
)

// ErrEtcdLost is in the error of a step that finds this host's etcd member without its data.
var ErrEtcdLost = errors.New("this host's etcd member has lost its data")

// Waiting is the error of a step that has done its part and waits for another program.
// A step waits only briefly, so that the steps before it are checked meanwhile.
type Waiting struct{ Err error }

func (w Waiting) Error() string { return w.Err.Error() }

func (w Waiting) Unwrap() error { return w.Err }

// Executor carries out single steps.
type Executor interface {
	Knows(plan.StepKind) bool
	Remedy(plan.StepKind) string
	// Execute converges on a step. It asks for a permit before each change, and stops at its error.
	Execute(ctx context.Context, whole plan.Plan, step plan.Step, permits Permits) error
}

// Permit decides on a change, which act names in words. The same act counts as one repair, whatever its cause.
type Permit func(act string, cause ...string) error

// Permits are the two kinds that a step may ask for.
type Permits struct {
	Change Permit
	// Renewal is given without autoRepair too: for a certificate that runs out, or the cluster would stop after a year,
	// and for the removal of a file that is no longer listed.
	Renewal Permit
}

// Journal is the part of the host's journal that the runner uses.
type Journal interface {
	Read() journal.Entries
	Write(func(*journal.Entries)) error
}

// Config is what a Runner needs.
type Config struct {
	ClusterID, HostID string
	// Stored is the plan that Store last kept, so the host converges after a boot with no master in reach.
	Stored  plan.Plan
	Store   func(plan.Plan) error
	Journal Journal
	// PausedHere reports the host's own pause.
	PausedHere func() bool
	Now        func() time.Time
	Executor   Executor
	Log        *slog.Logger
	History    *history.Log
}

// Runner is safe for concurrent use.
type Runner struct {
	config  Config
	newPlan chan struct{}
	changed chan struct{}
	// efforts holds the steps that are being worked on. Only Pass uses it.
	efforts map[plan.StepKind]*effort

	mu   sync.Mutex
	plan plan.Plan
	// endImage ends the context that WhileImageStays last gave.
	endImage context.CancelFunc
	// held has the steps of the plan that were last found true.
	held      map[plan.StepKind]bool
	converged bool
	current   plan.Step
	abandon   context.CancelFunc
	failure   *plan.Failure
	// unstored is why the newest plan could not be taken.
	unstored *plan.Failure
	etcdLost bool
	// waitingSince holds the steps that wait for another program.
	waitingSince map[plan.StepKind]time.Time
	repairs      map[string][]time.Time
	events       []plan.Event
	repairCount  uint64
}

// New starts from the stored plan, which may be empty.
func New(config Config) *Runner {
	config.Stored.Stamp.ClusterID = config.ClusterID
	return &Runner{
		config: config, plan: config.Stored, abandon: func() {}, endImage: func() {},
		held: map[plan.StepKind]bool{}, waitingSince: map[plan.StepKind]time.Time{}, repairs: map[string][]time.Time{},
		newPlan: make(chan struct{}, 1), changed: make(chan struct{}, 1), efforts: map[plan.StepKind]*effort{},
	}
}

// Plan is the newest plan. Before the first, it has no steps.
func (r *Runner) Plan() plan.Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.plan
}

// WhileImageStays gives one caller the newest plan, and a context that ends when a plan needs other layers.
func (r *Runner) WhileImageStays(ctx context.Context) (plan.Plan, context.Context, context.CancelFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, r.endImage = context.WithCancel(ctx)
	return r.plan, ctx, r.endImage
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
		if !r.config.Executor.Knows(step.Kind) {
			return fmt.Errorf("the plan has the step %q, which this agent does not know", step.Kind)
		}
	}
	if err := r.config.Store(next); err != nil {
		r.unstored = &plan.Failure{
			Step:     plan.StorePlan,
			Message:  err.Error(),
			Remedy:   "free some space under " + plan.AgentDir + ", or make it writable",
			Attempts: 1,
		}
		return err
	}
	r.unstored = nil
	for _, before := range r.plan.Steps {
		if after, _ := next.Step(before.Kind); next.Image.Digest == r.plan.Image.Digest && reflect.DeepEqual(before, after) {
			continue
		}
		delete(r.held, before.Kind)
		delete(r.waitingSince, before.Kind)
		if before.Kind == r.current.Kind {
			r.abandon()
		}
	}
	if next.Image.Digest != r.plan.Image.Digest || next.NextImage != r.plan.NextImage || next.Host.Role != r.plan.Host.Role {
		r.endImage()
	}
	// The new plan may be the fix, so an old failure no longer speaks for the host.
	r.plan, r.converged, r.failure, r.etcdLost = next, false, nil, false
	sleep.Wake(r.newPlan)
	sleep.Wake(r.changed)
	return nil
}

// Report says how far the plan has come.
func (r *Runner) Report() plan.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := plan.Report{
		Stamp: r.plan.Stamp, Converged: r.converged && r.unstored == nil, Failure: cmp.Or(r.unstored, r.failure), Phase: plan.PhasePreflight,
		Paused: r.pausedLocked(), EtcdLost: r.etcdLost, Events: r.events,
		AppliedGeneration: r.config.Journal.Read().AppliedGeneration,
	}
	for _, step := range r.plan.Steps {
		if r.held[step.Kind] {
			report.Done = append(report.Done, step.Kind)
		}
		if report.Step == "" {
			report.Phase = step.Phase
			if !r.held[step.Kind] {
				report.Step = step.Kind
			}
		}
	}
	return report
}

// Run converges until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for ctx.Err() == nil {
		sleep.Until(ctx, r.newPlan, r.Pass(ctx))
	}
}

// Pass goes over the plan once, and returns how long to rest before the next pass.
func (r *Runner) Pass(ctx context.Context) time.Duration {
	whole := r.Plan()
	for _, step := range whole.Steps {
		stepCtx, heldBefore, ok := r.begin(ctx, whole.Stamp, step)
		if !ok {
			return 0
		}
		e := r.effortAt(whole, step)
		stepCtx = command.WithLog(stepCtx, e.log)
		err := r.config.Executor.Execute(stepCtx, whole, step, Permits{
			Change:  r.permitFor(whole, step, e, whole.ReportOnly),
			Renewal: r.permitFor(whole, step, e, false),
		})
		if stepCtx.Err() != nil {
			return 0
		}
		if err != nil {
			return r.fail(whole, step, err)
		}
		r.succeed(step)
		r.conclude(whole, step, heldBefore)
	}
	r.finish(whole)
	return recheckInterval
}

// begin refuses to start a step of a plan that has been superseded.
func (r *Runner) begin(ctx context.Context, stamp plan.Stamp, step plan.Step) (stepCtx context.Context, heldBefore, ok bool) {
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

func (r *Runner) succeed(step plan.Step) {
	if step.Kind == plan.ServeAPIProxy {
		r.remember(func(e *journal.Entries) { e.APIServers = apiServersOf(step) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil && r.failure.Step == string(step.Kind) {
		r.failure, r.etcdLost = nil, false
	}
	delete(r.waitingSince, step.Kind)
	if !r.held[step.Kind] {
		r.held[step.Kind] = true
		sleep.Wake(r.changed)
	}
}

// fail forgets the later steps too, since no pass reaches them now.
func (r *Runner) fail(whole plan.Plan, step plan.Step, err error) (rest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer sleep.Wake(r.changed)
	for _, later := range whole.Steps[slices.IndexFunc(whole.Steps, func(s plan.Step) bool { return s.Kind == step.Kind }):] {
		delete(r.held, later.Kind)
	}
	r.converged, r.etcdLost = false, errors.Is(err, ErrEtcdLost) && r.plan.Stamp == whole.Stamp
	_, waiting := errors.AsType[Waiting](err)
	if waiting {
		r.waitingSince[step.Kind] = cmp.Or(r.waitingSince[step.Kind], r.config.Now())
		if r.config.Now().Sub(r.waitingSince[step.Kind]) < waitingGrace {
			r.failure = nil
			return 0
		}
	}
	attempts, remedy := 0, r.config.Executor.Remedy(step.Kind)
	if r.failure != nil && r.failure.Step == string(step.Kind) {
		attempts = r.failure.Attempts
	}
	rest = min(firstRetry<<min(attempts, 10), slowestRetry)
	refusal, refused := errors.AsType[blocked](err)
	if refused {
		remedy, rest = refusal.remedy, min(rest, recheckInterval/2)
	}
	if !refused || attempts == 0 {
		r.config.Log.Warn("step failed", "step", step.Kind, "error", err)
	}
	r.failure = command.Failure(string(step.Kind), err, attempts+1, remedy)
	if e := r.efforts[step.Kind]; !e.failed || e.reason != refusal.reason {
		e.failed, e.reason = true, refusal.reason
		r.config.History.Event(r.failure.Event(r.config.Now()))
	}
	return rest
}

func (r *Runner) finish(whole plan.Plan) {
	if len(whole.Steps) == 0 {
		return
	}
	if whole.Awaits == "" {
		r.remember(func(e *journal.Entries) {
			e.AppliedGeneration, e.AppliedCore = whole.Stamp.Generation, whole.Image.Core
		})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan.Stamp == whole.Stamp && !r.converged {
		r.converged, r.failure, r.etcdLost = true, nil, false
		sleep.Wake(r.changed)
	}
}

// remember may fail, since the next pass writes the same again.
func (r *Runner) remember(change func(*journal.Entries)) {
	if err := r.config.Journal.Write(change); err != nil {
		r.config.Log.Warn("the journal cannot be written", "error", err)
	}
}
