package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

const (
	// The same repair is made at most repairsPerWindow times in repairWindow.
	repairsPerWindow = 5
	repairWindow     = 5 * time.Minute
	keptEvents       = 10
)

// blocked is a change that the host needs and is not given.
type blocked struct{ act, reason, remedy string }

func (w blocked) Error() string { return "did not " + w.act + ": " + w.reason }

// asked reports whether a step is the operator's change, of which none is a repair. A removal comes later
// than its generation, both on the host that leaves and in the API proxies of the others. So does that of kube-proxy.
func (r *Runner) asked(whole plan.Plan, step plan.Step) bool {
	done := r.config.Journal.Read()
	return done.AppliedGeneration != whole.Stamp.Generation || step.Phase == plan.PhaseLeave || step.Kind == plan.RemoveServiceProxy ||
		step.Kind == plan.Reboot || step.Kind == plan.RestartComponent ||
		(step.Kind == plan.ServeAPIProxy && done.APIServers != apiServersOf(step)) || revokes(whole, step, done.Revocations)
}

// revokes reports whether a step has a new list of revocations to write. One comes with no generation.
func revokes(whole plan.Plan, step plan.Step, written string) bool {
	revoked, _ := plan.InputOf[plan.Revocations](whole, plan.WriteRevocations)
	return (step.Kind == plan.WriteRevocations || step.Kind == plan.AwaitRevocations) && revoked.Digest() != written
}

func apiServersOf(step plan.Step) string { return fmt.Sprint(step.Input.(plan.APIProxyInput).Masters) }

// permitFor decides on each change of a step just before it is made.
func (r *Runner) permitFor(whole plan.Plan, step plan.Step, e *effort, reportOnly bool) Permit {
	return func(what string, cause ...string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		act := strings.Join(append([]string{what}, cause...), ", as ")
		switch {
		case r.pausedLocked():
			return blocked{act, "this host is paused", "run `sealer-seed resume`, with the host's address if only it was paused"}
		case r.asked(whole, step):
			e.acted = true
			e.log.Info(act)
			return nil
		case reportOnly:
			return blocked{act, "management.autoRepair is false", "repair it by hand, or apply with autoRepair on"}
		}
		return r.permitRepairLocked(e, what, act)
	}
}

// permitRepairLocked counts the repairs of one thing. act adds this repair's cause.
func (r *Runner) permitRepairLocked(e *effort, what, act string) error {
	now := r.config.Now()
	recent := slices.DeleteFunc(r.repairs[what], func(t time.Time) bool { return now.Sub(t) > repairWindow })
	r.repairs[what] = recent
	if len(recent) >= repairsPerWindow {
		refusal := blocked{
			act,
			fmt.Sprintf("gave up after %d tries in %s", len(recent), repairWindow),
			"find what undoes the repair or makes it fail; it is tried again in a few minutes",
		}
		r.noteLocked(e, refusal.Error())
		return refusal
	}
	r.repairs[what], e.acted = append(recent, now), true
	r.repairCount++
	r.config.History.Event(plan.Event{Time: now.UTC(), Kind: plan.EventRepair, Text: act})
	r.noteLocked(e, "repair: "+act)
	return nil
}

// Repairs counts those made since the start.
func (r *Runner) Repairs() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.repairCount
}

func (r *Runner) pausedLocked() bool { return r.plan.Paused || r.config.PausedHere() }

func (r *Runner) noteLocked(e *effort, text string) {
	if len(r.events) > 0 && r.events[len(r.events)-1].Text == text {
		return
	}
	e.log.Warn(text)
	// A new slice each time, since reports share the old one.
	r.events = append(slices.Clone(r.events[max(0, len(r.events)-keptEvents+1):]), plan.Event{Time: r.config.Now().UTC(), Text: text})
}
