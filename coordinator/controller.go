package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// Controller is background work of the leader. What it is about to do elsewhere it commits first, so the next leader finishes that.
type Controller struct {
	Name     string
	Interval time.Duration
	// Begin is called once for each leader term, so what a Reconcile remembers ends with that term.
	Begin func(Leader) Reconcile
}

// Reconcile does what is due. Its error is a condition, and so a warning in the status, until a later call returns another.
type Reconcile func(context.Context) error

// Leader is what a controller may ask of its leader term.
type Leader interface {
	State() fsm.State
	// Desired has the newest state, with the plans that follow from it.
	Desired() *planner.Desired
	Observed() planner.Observed
	Commit(fsm.Change) error
	CommitWithEvent(fsm.Change, plan.Event) error
	// ServeJoins lets pending instances enrol, until ctx ends or stop is called.
	ServeJoins(ctx context.Context) (stop func(), _ error)
	// JoinScript is what the pending instance of this name is to run as it first boots.
	JoinScript(name string) (string, error)
}

// repeat reconciles until ctx ends.
func (c *Coordinator) repeat(ctx context.Context, outcomes *conditions, name string, interval time.Duration, reconcile Reconcile) {
	for sleep.For(ctx, interval) {
		message := ""
		if err := reconcile(ctx); err != nil {
			message = err.Error()
		}
		if outcomes.set(name, message) && message != "" {
			c.config.Log.Warn("background work failed", "work", name, "error", message)
		}
	}
}

// conditions is safe for concurrent use.
type conditions struct{ messages sync.Map }

// set takes the empty message for none.
func (c *conditions) set(name, message string) (changed bool) {
	before, _ := c.messages.Swap(name, message)
	return before != message
}

func (c *conditions) read() plan.Conditions {
	failing := plan.Conditions{}
	for name, message := range c.messages.Range {
		if message != "" {
			failing[name.(string)] = message.(string)
		}
	}
	return failing
}
