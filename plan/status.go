package plan

import (
	"cmp"
	"fmt"
)

// Status is the cluster as `status -o json` prints it.
type Status struct {
	ClusterID string `json:"clusterID"`
	// Ready means that every host is, that etcd takes writes, and that DNS answers.
	Ready  bool `json:"ready"`
	Quorum bool `json:"quorum"`
	// Leader is the leading host's address.
	Leader     string       `json:"leader"`
	Generation uint64       `json:"generation"`
	Hosts      []HostStatus `json:"hosts"`
	Paused     bool         `json:"paused"`
	// Settled means that the leader has nothing left to do for the hosts that answer.
	Settled bool `json:"settled"`
	// Waiting says what the cluster as a whole still lacks.
	Waiting string `json:"waiting,omitempty"`
	// Barriers are those that hold a host back.
	Barriers []BarrierStatus `json:"barriers,omitempty"`
	// Failure is that of a cluster-wide task, or of etcd.
	Failure *Failure `json:"failure,omitempty"`
	// Authority is the Fingerprint of Kubernetes' CA.
	Authority string `json:"authority,omitempty"`
	// Image is the reference of the spec's.
	Image string `json:"image,omitempty"`
	// Leftovers are objects that no addon has any longer, and that `apply --prune` would delete.
	Leftovers []Object `json:"leftovers,omitempty"`
	// Warnings are failures of background work, which leave the cluster ready.
	Warnings []string `json:"warnings,omitempty"`
}

// HostStatus is one host of a Status.
type HostStatus struct {
	ID                string `json:"id"`
	Address           string `json:"address"`
	Roles             []Role `json:"roles"`
	Phase             Phase  `json:"phase"`
	Ready             bool   `json:"ready"`
	Paused            bool   `json:"paused"`
	AppliedGeneration uint64 `json:"appliedGeneration"`
	Error             string `json:"error"`

	NodeName string `json:"nodeName"`
	// Kubernetes is the version in the host's plan, and Agent the digest of the agent that runs there.
	Kubernetes string `json:"kubernetes,omitempty"`
	Agent      string `json:"agent,omitempty"`
	// Etcd is, on a master, the tag of etcd in its plan.
	Etcd string `json:"etcd,omitempty"`
	// Activity says what the host is doing or waiting for.
	Activity string `json:"activity,omitempty"`
	// EtcdDatabase is, on a master, its member's.
	EtcdDatabase EtcdDatabase `json:"etcdDatabase,omitzero"`
	// Rollback says how far the host is in going back from settings that fail there.
	Rollback RollbackStage `json:"rollback,omitempty"`
	// Done means that the host has carried out all that the spec asks of it.
	Done bool `json:"done"`
	// Silent means that the host's agent has not been heard from.
	Silent  bool     `json:"silent,omitempty"`
	Fetched int64    `json:"fetched,omitempty"`
	Needed  int64    `json:"needed,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	Events  []Event  `json:"events,omitempty"`
}

// Summarize gives the leader's view of the cluster.
func (k *Outlook) Summarize(o Observed) Status {
	s, r := k.state, newRollout(k, o)
	leader, _ := s.Spec.Host(o.Leader)
	status := Status{
		ClusterID: s.Stamp.ClusterID, Quorum: true, Leader: leader.Address, Generation: s.Stamp.Generation, Image: s.Spec.Image.Reference,
		Hosts: []HostStatus{}, Paused: s.Paused, Failure: cmp.Or(r.etcdFailure(), o.TaskFailure), Waiting: r.waitingFor(),
	}
	if s.KubernetesCA != "" {
		status.Authority = Fingerprint(s.KubernetesCA)
	}
	status.Barriers, status.Settled = r.closedBarriers(), status.Waiting == ""
	status.Ready = status.Settled && o.DNS
	if o.ReleaseFailure != "" {
		status.Warnings = append(status.Warnings, "management.autoUpgrade: "+o.ReleaseFailure)
	}
	if o.CloudWarning != "" {
		status.Warnings = append(status.Warnings, "alicloud: "+o.CloudWarning)
	}
	s.reportLeftovers(&status)
	r.warnOfUnknownNodes(&status)
	outdated := map[string]bool{}
	for _, p := range r.due {
		outdated[p.Host.ID] = true
	}
	for _, h := range s.Spec.Hosts {
		host := r.hostStatus(h, outdated[h.ID])
		status.Ready = status.Ready && host.Ready
		status.Hosts = append(status.Hosts, host)
		report, _ := o.report(h.ID)
		if report.BackupFailure != "" {
			status.Warnings = append(status.Warnings, h.Address+": its scheduled backup failed: "+report.BackupFailure)
		}
		if node, registered := o.Nodes[h.NodeName]; registered && s.Spec.ReportOnly && !h.leaves() && !node.Marks.includes(s.Marked[h.ID]) {
			status.Warnings = append(status.Warnings, h.Address+": its Node lacks a label or taint of the Clusterfile, and management.autoRepair is false")
		}
		if report.Agent != "" && report.Agent != s.Spec.Agents[h.Facts.Arch] {
			status.Warnings = append(status.Warnings, h.Address+": its agent is not the cluster's; run `sealer-seed apply --upgrade-agents`")
		}
	}
	return status
}

func (r *rollout) waitingFor() string {
	switch d := r.decide(); {
	case r.Stamp.Generation == 0:
		return "a spec"
	case len(d.Changes) > 0:
		return "new plans"
	case len(d.Tasks) > 0:
		return "the task " + d.Tasks[0].String()
	case r.Spec.StageOnly:
		return ""
	case !r.APIOpen:
		return barrierNames[BarrierAPI]
	case r.o.Nodes == nil:
		return "the API to answer"
	case r.o.Etcd.Unprobed || r.etcdFailure() != nil:
		return "etcd to take writes"
	case r.needsReadyNodes() && !r.o.DNS:
		return "DNS to answer"
	}
	return ""
}

// HostStatusFrom gives what a host's own report tells, which is all that is known without a leader.
func HostStatusFrom(h Host, r Report) HostStatus {
	status := HostStatus{
		ID: h.ID, Address: h.Address, Roles: []Role{h.Role}, NodeName: h.NodeName,
		Phase: r.Phase, Activity: string(r.Step), AppliedGeneration: r.AppliedGeneration,
		Fetched: r.Fetched, Needed: r.Needed, Failure: r.Failure, Paused: r.Paused, Events: r.Events, Agent: r.Agent,
	}
	if status.Phase == "" {
		status.Phase = PhaseUnknown
	}
	switch {
	case r.Failure != nil:
		status.Error = r.Failure.String()
	case r.FullDisk != "":
		status.Failure = &Failure{Step: diskIsFull, Message: "the disk that holds " + r.FullDisk + " is full", Remedy: "free some space there"}
		status.Error = status.Failure.Message + "; " + status.Failure.Remedy
	}
	if r.LogFailure != "" && r.Failure == nil {
		status.Error = "its raft log cannot be written, so it does not count towards the masters' quorum: " + r.LogFailure + "; free some space under " + AgentDir
	}
	return status
}

func (r *rollout) hostStatus(h Host, outdated bool) HostStatus {
	o, held, stage := r.o, r.Plans[h.ID], r.Turns[h.ID].Stage
	status := HostStatusFrom(h, o.Reports[h.ID].Report)
	status.Kubernetes, status.Etcd, status.EtcdDatabase = held.Image.Kubernetes, held.running().Etcd, o.Etcd.Members[h.ID]
	if r.mayRollBack(h) && (r.failsOnItsSettings(h) || o.Kubelets[h.NodeName].Attempts > 0) {
		status.Rollback = RollbackPending
	}
	// Until the API opens, no host is installed.
	if status.Phase == PhaseUnknown && !r.APIOpen && r.Restored.Generation == 0 {
		status.Phase = PhasePreflight
	}
	_, rolledBack := r.Rollbacks[h.ID]
	kubeletFailure, kubeletUnreached := o.Kubelets[h.NodeName]
	node, registered := o.Nodes[h.NodeName]
	_, pending := r.pending[h.ID]
	switch _, heard := o.report(h.ID); {
	case h.leaves() && (heard || h.Fate == Removed):
		r.describeDeparture(h, &status)
	case o.silent(h.ID):
		status.Silent, status.Activity, status.Failure = true, "", nil
		status.Error = fmt.Sprintf("its agent has not reported for %s; check that the host is on, and that it reaches a master on TCP port %d", reportLifetime, AgentPort)
		if o.Now.Sub(o.OtherFormats[h.ID]) < reportLifetime {
			status.Error = "its agent is of another format than the leader's, so nothing is changed or repaired there; run `sealer-seed apply --upgrade-agents`"
		}
	case !heard:
		status.Activity = "waiting for its agent to report"
	case o.Reports[h.ID].Report.Stamp.Compare(held.Stamp) > 0:
		status.Failure = aheadOfLog(o.Reports[h.ID].Report.Stamp)
		status.Error = status.Failure.Message + "; " + status.Failure.Remedy
	case r.lostEtcd(h):
		status.notRepaired("its etcd member has lost its data", r.obstacleTo(replaceLostMember, h))
	case rolledBack:
		r.describeRollback(h, &status)
	case !registered && !o.Unwell[h.ID].IsZero() && status.Activity == string(AwaitServiceProxy):
		status.notRepaired("its Node is missing", r.obstacleTo(restartServices, h))
	// The quorum went just after the member was told to leave.
	case r.Seats[h.ID].Status == SeatLeaving && len(r.servingMasters()) == 0:
		status.notRepaired("its etcd member is to be replaced", noQuorum)
	case !o.converged(held) || outdated || status.Failure != nil:
	case held.Awaits == BarrierInstall:
		status.Done, status.Activity = true, "staged"
	case held.Awaits != "" && held.Awaits != BarrierSlot:
		status.Activity = "waiting for " + barrierNames[held.Awaits]
	case !r.nodeWell(h, o):
		status.Activity = "waiting for its Node to be Ready"
		if !registered && !o.Unwell[h.ID].IsZero() || r.staysNotReady(h) {
			status.notRepaired(node.describe(registered), r.obstacleTo(restartServices, h))
		}
	case kubeletUnreached:
		status.Activity = "waiting for the API server to reach its kubelet"
		if kubeletFailure.Attempts > 0 {
			status.Failure, status.Error = &kubeletFailure, kubeletFailure.String()
		}
	case stage != "":
		status.Activity = string(stage)
	case pending:
		// An upgrade that waits for its window is as the operator wants it.
		reason := r.obstacleTo(beginUpdate, h)
		status.Activity, status.Done = "waiting for "+string(cmp.Or(reason, slotTaken)), reason == outsideWindow
		status.Ready = status.Done && node.Ready
	case node.Ready:
		status.Done, status.Ready, status.Phase = true, true, PhaseReady
	default:
		status.Done, status.Activity = true, "waiting for a pod network to be installed"
	}
	// A generation that changes nothing for a host brings it no plan.
	if status.Done && !pending {
		status.AppliedGeneration = r.Stamp.Generation
	}
	return status
}

// describeDeparture leaves out the failures of a host that is to go anyway, but for those of going.
func (r *rollout) describeDeparture(h Host, status *HostStatus) {
	stage := r.Turns[h.ID].Stage
	if _, heard := r.o.report(h.ID); !heard || h.Role == Worker && !r.paused(h) || !stage.final() && !status.Paused {
		status.Failure, status.Error = nil, ""
	}
	status.Phase, status.Activity = PhaseLeave, string(stage)
	if stage == "" || h.Role == Master && (stage == Drained || stage == Detaching) {
		if reason := r.obstacleTo(removeHost, h); reason != noObstacle {
			status.Activity = "waiting for " + string(reason)
		}
	}
}

// notRepaired reports a fault that the leader leaves as it is, if there is a reason why.
func (h *HostStatus) notRepaired(fault string, reason obstacle) {
	if reason != noObstacle {
		h.Failure = &Failure{Step: "repair", Message: fault + ", and is not repaired: " + string(reason)}
		h.Error = h.Failure.Message
	}
}
