package planner

import (
	"cmp"
	"fmt"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// aheadOfLog is the failure of a host that holds a plan which the log lacks, and so takes none of the log's.
func aheadOfLog(held plan.Stamp) *plan.Failure {
	return &plan.Failure{
		Step:    plan.LogIsBehind,
		Message: fmt.Sprintf("it holds a plan, of generation %d, that the masters' raft log lacks, and so takes no other", held.Generation),
		Remedy:  "if the masters' disks were rolled back, run `sealer-seed recover`, and then apply again",
	}
}

func (r *view) hostStatus(h plan.Host, outdated bool) plan.HostStatus {
	o, held := r.o, r.Plans[h.ID]
	status := plan.HostStatusFrom(h, o.Reports[h.ID].Report)
	status.Kubernetes, status.Etcd, status.EtcdDatabase = held.Image.Kubernetes, running(held).Etcd, o.Etcd.Members[h.ID]
	if r.mayRollBack(h) && (r.failsOnItsSettings(h) || o.Kubelets[h.NodeName].Attempts > 0) {
		status.Rollback = plan.RollbackPending
	}
	// Until the API opens, no host is installed.
	if status.Phase == plan.PhaseUnknown && !r.APIOpen && r.Restored.Generation == 0 {
		status.Phase = plan.PhasePreflight
	}
	_, rolledBack := r.Rollbacks[h.ID]
	switch reported := o.reports(h.ID); {
	case h.Leaves() && (reported || h.Removal == plan.Removed):
		r.describeRemoval(h, &status)
	case o.unreachable(h.ID):
		status.Unreachable, status.Activity, status.Failure = true, "", nil
		status.Error = fmt.Sprintf(
			"its agent has not reported for %s; check that the host is on, and that it reaches a master on TCP port %d",
			reportLifetime,
			plan.AgentPort,
		)
		if o.Now.Sub(o.OtherFormats[h.ID]) < reportLifetime {
			status.Error = "its agent is of another format than the leader's, so nothing is changed or repaired there; run `sealer-seed apply --upgrade-agents`"
		}
	case !reported:
		status.Activity = "waiting for its agent to report"
	case o.Reports[h.ID].Report.Stamp.Compare(held.Stamp) > 0:
		status.Failure = aheadOfLog(o.Reports[h.ID].Report.Stamp)
		status.Error = status.Failure.Message + "; " + status.Failure.Remedy
	case r.lostEtcd(h):
		notRepaired(&status, "its etcd member has lost its data", r.obstacleTo(replaceLostMember, h))
	case rolledBack:
		r.describeRollback(h, &status)
	case !o.registered(h) && !o.NotReadySince[h.ID].IsZero() && status.Activity == string(plan.AwaitServiceProxy):
		notRepaired(&status, "its Node is missing", r.obstacleTo(restartServices, h))
	// The quorum went just after the member was told to leave.
	case r.EtcdMembers[h.ID].Status == fsm.MemberLeaving && len(r.servingMasters()) == 0:
		notRepaired(&status, "its etcd member is to be replaced", noQuorum)
	case o.converged(held) && !outdated && status.Failure == nil:
		r.describeConverged(h, &status)
	}
	r.describeChore(h, &status)
	// A generation that changes nothing for a host brings it no plan.
	if status.Done && !r.needsSlot(h) {
		status.AppliedGeneration = r.Stamp.Generation
	}
	return status
}

// describeConverged says what a host that has carried out its plan still waits for, if anything.
func (r *view) describeConverged(h plan.Host, status *plan.HostStatus) {
	o, held, stage := r.o, r.Plans[h.ID], r.Slots[h.ID].Stage
	kubeletFailure, kubeletUnreached := o.Kubelets[h.NodeName]
	node, registered := o.Nodes[h.NodeName]
	switch {
	case held.Awaits == plan.BarrierInstall:
		status.Done, status.Activity = true, "staged"
	case held.Awaits != "" && held.Awaits != plan.BarrierSlot:
		status.Activity = "waiting for " + barrierNames[held.Awaits]
	case !r.nodeReady(h, o):
		status.Activity = "waiting for its Node to be Ready"
		if (!registered && !o.NotReadySince[h.ID].IsZero()) || r.staysNotReady(h) {
			notRepaired(status, o.describeNode(h), r.obstacleTo(restartServices, h))
		}
	case kubeletUnreached:
		status.Activity = "waiting for the API server to reach its kubelet"
		if kubeletFailure.Attempts > 0 {
			status.Failure, status.Error = &kubeletFailure, kubeletFailure.String()
		}
	case stage != "":
		status.Activity = string(stage)
	case r.needsSlot(h):
		// An upgrade that waits for its window is as the operator wants it.
		reason := r.obstacleTo(beginUpdate, h)
		status.Activity, status.Done = "waiting for "+string(cmp.Or(reason, slotTaken)), reason == outsideWindow
		status.Ready = status.Done && node.Ready
	case node.Ready:
		status.Done, status.Ready, status.Phase = true, true, plan.PhaseReady
	case r.Spec.LaunchesNetwork():
		status.Activity = "waiting for the image's pod network to make its Node Ready"
	default:
		status.Done, status.Activity = true, "waiting for a pod network to be installed"
	}
}

// describeRemoval leaves out the failures of a host that is to go anyway, but for those of going.
func (r *view) describeRemoval(h plan.Host, status *plan.HostStatus) {
	stage := r.Slots[h.ID].Stage
	if !r.o.reports(h.ID) || (h.Role == plan.Worker && !r.paused(h)) || (!stage.Final() && !status.Paused) {
		status.Failure, status.Error = nil, ""
	}
	status.Phase, status.Activity = plan.PhaseLeave, string(stage)
	if stage == "" || (h.Role == plan.Master && (stage == fsm.Drained || stage == fsm.Detaching)) {
		if reason := r.obstacleTo(removeHost, h); reason != noObstacle {
			status.Activity = "waiting for " + string(reason)
		}
	}
}

// notRepaired reports a fault that the leader leaves as it is, if there is a reason why.
func notRepaired(h *plan.HostStatus, fault string, reason obstacle) {
	if reason != noObstacle {
		h.Failure = &plan.Failure{Step: "repair", Message: fault + ", and is not repaired: " + string(reason)}
		h.Error = h.Failure.Message
	}
}
