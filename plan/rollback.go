package plan

import (
	"fmt"
	"slices"
)

// So many tries take a step at least 15 s, and the calls to a kubelet 30 s.
const failuresBeforeRollback, kubeletFailuresBeforeRollback = 6, 30

// Working holds a host's disruptive steps as they last worked, and the core of the image that they worked with.
type Working struct {
	Core  string `json:"core,omitempty"`
	Steps []Step `json:"steps,omitempty"`
}

// Rollback records that a host's components failed on the spec's settings. Its plan goes back to those in its
// turn's Before, and no other host begins to change, until the settings change or the operator resumes.
type Rollback struct {
	Cause Failure `json:"cause"`
	// Generation is the first whose plan for the host has the old settings.
	Generation uint64 `json:"generation"`
}

// RollBack begins a host's rollback.
type RollBack struct {
	HostID string  `json:"hostID"`
	Cause  Failure `json:"cause"`
	// Seen is the generation from which this was decided.
	Seen uint64 `json:"seen"`
}

// RollbackStage is how far a rollback has come.
type RollbackStage string

// A rollback is pending from the first failure until the old settings work again.
const (
	RollbackPending RollbackStage = "pending"
	RollbackDone    RollbackStage = "done"
)

// rollBack starts a generation, so that the host takes the way back as a change that it must prove, and not as a repair.
func (s State) rollBack(c RollBack) (State, error) {
	if c.Seen != s.Stamp.Generation {
		return s, fmt.Errorf("%w: the rollback is for generation %d", ErrStale, c.Seen)
	}
	s = s.withSpec(s.Spec)
	s.Rollbacks = with(s.Rollbacks, c.HostID, Rollback{Cause: c.Cause, Generation: s.Stamp.Generation})
	return s, nil
}

func (s State) halted() bool { return len(s.Rollbacks) > 0 }

// working gives the way back from the change that a host is about to take. There is none from an upgrade,
// or for a host that is in trouble already, since the change may be its fix.
func (r *rollout) working(h Host) Working {
	held := r.Plans[h.ID]
	report, _ := r.o.report(h.ID)
	if r.pending[h.ID].upgrades || report.AppliedGeneration == 0 || report.Failure != nil || !r.nodeWell(h, r.o) || r.o.Kubelets[h.NodeName].Attempts > 0 {
		return Working{}
	}
	w := Working{Core: held.Image.Core}
	for _, rule := range disruptive {
		if step, planned := held.Step(rule.kind); planned {
			w.Steps = append(w.Steps, step)
		}
	}
	return w
}

// mayRollBack reports whether a host has taken new settings, and the old ones would still fit its programs and data.
func (r *rollout) mayRollBack(h Host) bool {
	turn, held := r.Turns[h.ID], r.Plans[h.ID]
	_, rolledBack := r.Rollbacks[h.ID]
	hasWayBack := len(turn.Before.Steps) > 0 && turn.Before.Core == held.Image.Core
	if turn.Stage != Changing || !hasWayBack || rolledBack || h.leaves() || !r.admit(rollBackSettings, h) {
		return false
	}
	before := held
	before.Steps = turn.Before.Steps
	return before.running().Etcd == held.running().Etcd && len(disruptionOf(before, held).acts) > 0
}

// failsOnItsSettings reports whether a host's failure is in a step that starts a component, or waits for one.
func (r *rollout) failsOnItsSettings(h Host) bool {
	report, _ := r.o.report(h.ID)
	components := []StepKind{StartContainerd, WriteControlPlane, StartKubelet, AwaitAPI, ProbeControlPlane}
	return report.Failure != nil && !report.EtcdLost && report.Stamp == r.Plans[h.ID].Stamp && slices.Contains(components, StepKind(report.Failure.Step))
}

// hasTriedItsSettings keeps the trouble that earlier settings gave a Node from counting against those that are to mend it.
func (r *rollout) hasTriedItsSettings(h Host) bool {
	report, _ := r.o.report(h.ID)
	started := r.o.finished(h.ID, StartKubelet) && (h.Role == Worker || r.o.finished(h.ID, WriteControlPlane))
	return report.Stamp == r.Plans[h.ID].Stamp && started && report.KubeletStarted.IsZero()
}

func (r *rollout) rollbackChange() (RollBack, bool) {
	for _, h := range r.Spec.Hosts {
		if !r.mayRollBack(h) {
			continue
		}
		change := RollBack{HostID: h.ID, Seen: r.Stamp.Generation}
		report, _ := r.o.report(h.ID)
		switch node, registered := r.o.Nodes[h.NodeName]; {
		case r.failsOnItsSettings(h) && report.Failure.Attempts >= failuresBeforeRollback:
			change.Cause = *report.Failure
		case !r.hasTriedItsSettings(h):
			continue
		case r.o.Kubelets[h.NodeName].Attempts >= kubeletFailuresBeforeRollback:
			change.Cause = r.o.Kubelets[h.NodeName]
		case registered && r.staysNotReady(h):
			change.Cause = Failure{Step: string(StartKubelet), Message: node.describe(registered)}
		default:
			continue
		}
		change.Cause.Remedy = "correct the Clusterfile and apply it; or, if the host was at fault, mend it, then run `sealer-seed resume`"
		return change, true
	}
	return RollBack{}, false
}

// describeRollback keeps the first cause in view, unless the old settings have a failure of their own.
func (r *rollout) describeRollback(h Host, status *HostStatus) {
	rollback := r.Rollbacks[h.ID]
	report, _ := r.o.report(h.ID)
	cause := rollback.Cause
	node, registered := r.o.Nodes[h.NodeName]
	switch reason := r.obstacleTo(restartServices, h); {
	case r.staysNotReady(h) && reason != noObstacle:
		status.notRepaired(node.describe(registered), reason)
		fallthrough
	case report.Failure != nil && report.Stamp.Generation >= rollback.Generation:
		status.Error += "\nit had gone back to its old settings, as with the new ones " + cause.String()
	case r.Turns[h.ID].Stage != "":
		status.Rollback, status.Activity, status.Failure = RollbackPending, "rolling back", &cause
		status.Error = "it goes back to its old settings, as with the new ones " + cause.String()
	default:
		status.Rollback, status.Activity, status.Failure = RollbackDone, "rolled back", &cause
		status.Error = "it is back on its old settings, and the rollout has halted, as with the new ones " + cause.String()
	}
}
