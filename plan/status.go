package plan

import "fmt"

// Status is the cluster as `status -o json` prints it.
type Status struct {
	ClusterID string `json:"clusterID"`
	// Ready means that every host is, and that DNS answers.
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
	// Failure is that of a cluster-wide task.
	Failure *Failure `json:"failure,omitempty"`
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
	// Activity says what the host is doing or waiting for.
	Activity string `json:"activity,omitempty"`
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
func Summarize(s State, o Observed) Status {
	leader, _ := s.Spec.Host(o.Leader)
	status := Status{
		ClusterID: s.Stamp.ClusterID, Quorum: true, Leader: leader.Address, Generation: s.Stamp.Generation,
		Hosts: []HostStatus{}, Paused: s.Paused, Failure: o.TaskFailure, Waiting: s.waitingFor(o),
	}
	status.Settled = status.Waiting == ""
	status.Ready = status.Settled && o.DNS
	all := s.census(o)
	for _, h := range s.Spec.Hosts {
		host := s.hostStatus(h, o, all)
		status.Ready = status.Ready && host.Ready
		status.Hosts = append(status.Hosts, host)
	}
	return status
}

func (s State) waitingFor(o Observed) string {
	switch d := Decide(s, o); {
	case s.Stamp.Generation == 0:
		return "a spec"
	case len(d.Changes) > 0:
		return "new plans"
	case len(d.Tasks) > 0:
		return "the task " + string(d.Tasks[0].Kind)
	case s.Spec.StageOnly:
		return ""
	case !s.APIOpen:
		return barrierNames[BarrierAPI]
	case s.Spec.Network.Plugin != PluginNone && !o.DNS:
		return "DNS to answer"
	}
	return ""
}

var barrierNames = map[Barrier]string{
	BarrierPKI:      "the certificate authorities",
	BarrierAPI:      "the API to answer",
	BarrierSlot:     "the other masters to serve",
	BarrierEtcdSeat: "its turn to join etcd",
}

// HostStatusFrom gives what a host's own report tells, which is all that is known without a leader.
func HostStatusFrom(h Host, r Report) HostStatus {
	status := HostStatus{
		ID: h.ID, Address: h.Address, Roles: []Role{h.Role}, NodeName: h.NodeName,
		Phase: r.Phase, Activity: string(r.Step), AppliedGeneration: r.AppliedGeneration,
		Fetched: r.Fetched, Needed: r.Needed, Failure: r.Failure, Paused: r.Paused, Events: r.Events,
	}
	if status.Phase == "" {
		status.Phase = PhasePreflight
	}
	switch {
	case r.Failure != nil:
		status.Error = r.Failure.String()
	case r.LogFailure != "":
		status.Error = "its raft log cannot be written, so it does not count towards the masters' quorum: " + r.LogFailure + "; free some space under " + AgentDir
	}
	return status
}

func (s State) hostStatus(h Host, o Observed, all census) HostStatus {
	status := HostStatusFrom(h, o.Reports[h.ID].Report)
	held := s.Plans[h.ID]
	node, registered := o.Nodes[h.NodeName]
	switch _, heard := o.report(h.ID); {
	case !heard && o.Now.Sub(o.Since) > reportLifetime:
		status.Silent, status.Activity, status.Failure = true, "", nil
		status.Error = fmt.Sprintf("its agent has not reported for %s; check that the host is on, and that it reaches a master on TCP port %d", reportLifetime, AgentPort)
	case !heard:
		status.Activity = "waiting for its agent to report"
	case s.lostEtcd(h, o):
		status.notRepaired("its etcd member has lost its data", s.whyNotReplace(h, o))
	case !registered && !o.Unwell[h.ID].IsZero() && status.Activity == string(AwaitServiceProxy):
		status.notRepaired("its Node is missing", s.whyNotRestart(h, o, all))
	// The quorum went just after the member was told to leave.
	case s.Seats[h.ID].Status == SeatLeaving && len(s.servingMasters(o)) == 0:
		status.notRepaired("its etcd member is to be replaced", noQuorum)
	case !o.converged(held) || held.Stamp.Generation != s.Stamp.Generation:
	case held.Awaits == BarrierInstall:
		status.Done, status.Activity = true, "staged"
	case held.Awaits != "":
		status.Activity = "waiting for " + barrierNames[held.Awaits]
	case node.Ready:
		status.Done, status.Ready, status.Phase = true, true, PhaseReady
	case registered && s.Spec.Network.Plugin == PluginNone:
		status.Done, status.Activity = true, "waiting for a pod network to be installed"
	default:
		status.Activity = "waiting for its Node to be Ready"
		if since, unwell := o.Unwell[h.ID]; unwell && (!registered || o.Now.Sub(since) > notReadyGrace) {
			status.notRepaired("its Node is missing or not Ready", s.whyNotRestart(h, o, all))
		}
	}
	return status
}

// notRepaired reports a fault that the leader leaves as it is, if there is a reason why.
func (h *HostStatus) notRepaired(fault, reason string) {
	if reason != "" {
		h.Failure = &Failure{Step: "repair", Message: fault + ", and is not repaired: " + reason}
		h.Error = h.Failure.Message
	}
}
