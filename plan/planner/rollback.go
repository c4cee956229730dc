package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// So many tries take a step at least 15 s, and the calls to a kubelet 30 s.
const failuresBeforeRollback, kubeletFailuresBeforeRollback = 6, 30

func (s cluster) halted() bool { return len(s.Rollbacks) > 0 }

// lastWorking gives the way back from the change that a host is about to take. There is none from an upgrade,
// or for a host that is in trouble already, since the change may be its fix.
func (r *view) lastWorking(h plan.Host) fsm.LastWorking {
	held := r.Plans[h.ID]
	report := r.o.report(h.ID)
	if r.pending[h.ID].upgrades || report.AppliedGeneration == 0 || report.Failure != nil || !r.nodeReady(h, r.o) ||
		r.o.Kubelets[h.NodeName].Attempts > 0 {
		return fsm.LastWorking{}
	}
	return fsm.LastWorking{Core: held.Image.Core, Steps: lists.Filter(held.Steps, isDisruptive)}
}

// asItLastWorked gives a plan to look steps up in: those from before the slot come first, and so hide their successors.
// A step that the host has gained in its slot, such as a new master's control plane, stays as it is.
func asItLastWorked(held plan.Plan, slot fsm.Slot) plan.Plan {
	held.Steps = slices.Concat(slot.Before.Steps, held.Steps)
	return held
}

// mayRollBack reports whether a host has taken new settings, and the old ones would still fit its programs and data.
func (r *view) mayRollBack(h plan.Host) bool {
	slot, held := r.Slots[h.ID], r.Plans[h.ID]
	_, rolledBack := r.Rollbacks[h.ID]
	hasWayBack := len(slot.Before.Steps) > 0 && slot.Before.Core == held.Image.Core
	if slot.Stage != fsm.Changing || !hasWayBack || rolledBack || h.Leaves() || !r.admit(rollBackSettings, h) {
		return false
	}
	before := asItLastWorked(held, slot)
	return running(before).Etcd == running(held).Etcd && disruptionOf(before, held).needsSlot
}

// failsOnItsSettings reports whether a host's failure is in a step that starts a component, or waits for one.
func (r *view) failsOnItsSettings(h plan.Host) bool {
	report := r.o.report(h.ID)
	components := []plan.StepKind{
		plan.WriteFiles, plan.StartContainerd, plan.WriteControlPlane, plan.StartKubelet, plan.AwaitAPI, plan.ProbeControlPlane,
	}
	return report.Failure != nil && !report.EtcdLost && report.Stamp == r.Plans[h.ID].Stamp &&
		slices.Contains(components, plan.StepKind(report.Failure.Step))
}

// hasTriedItsSettings keeps the trouble that earlier settings gave a Node from counting against those that are to repair it.
func (r *view) hasTriedItsSettings(h plan.Host) bool {
	report := r.o.report(h.ID)
	started := r.o.finished(h.ID, plan.StartKubelet) && (h.Role == plan.Worker || r.o.finished(h.ID, plan.WriteControlPlane))
	return report.Stamp == r.Plans[h.ID].Stamp && started && report.KubeletStarted.IsZero()
}

func (r *view) rollbackChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if !r.mayRollBack(h) {
			continue
		}
		change := fsm.RollBack{HostID: h.ID, Seen: r.Stamp.Generation}
		report := r.o.report(h.ID)
		switch {
		case r.failsOnItsSettings(h) && report.Failure.Attempts >= failuresBeforeRollback:
			change.Cause = *report.Failure
		case !r.hasTriedItsSettings(h):
			continue
		case r.o.Kubelets[h.NodeName].Attempts >= kubeletFailuresBeforeRollback:
			change.Cause = r.o.Kubelets[h.NodeName]
		case r.o.registered(h) && r.staysNotReady(h):
			change.Cause = plan.Failure{Step: string(plan.StartKubelet), Message: r.o.describeNode(h)}
		default:
			continue
		}
		change.Cause.Remedy = "correct the Clusterfile and apply it; or, if the host was at fault, repair it, then run `sealer-seed resume`"
		return change
	}
	return nil
}

// describeRollback keeps the first cause in view, unless the old settings have a failure of their own.
func (r *view) describeRollback(h plan.Host, status *plan.HostStatus) {
	rollback := r.Rollbacks[h.ID]
	report := r.o.report(h.ID)
	cause := rollback.Cause
	switch reason := r.obstacleTo(restartServices, h); {
	case r.staysNotReady(h) && reason != noObstacle:
		notRepaired(status, r.o.describeNode(h), reason)
		fallthrough
	case report.Failure != nil && report.Stamp.Generation >= rollback.Generation:
		status.Error += "\nit had gone back to its old settings, as with the new ones " + cause.String()
	case r.Slots[h.ID].Stage != "":
		status.Rollback, status.Activity, status.Failure = plan.RollbackPending, "rolling back", &cause
		status.Error = "it goes back to its old settings, as with the new ones " + cause.String()
	default:
		status.Rollback, status.Activity, status.Failure = plan.RollbackDone, "rolled back", &cause
		status.Error = "it is back on its old settings, and the rollout has halted, as with the new ones " + cause.String()
	}
}
