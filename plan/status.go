package plan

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
	// CAFingerprint is the Fingerprint of Kubernetes' first CA.
	CAFingerprint string `json:"authority,omitempty"`
	// Keys is empty until the first rotation.
	Keys KeyStatus `json:"keys,omitzero"`
	// Image is the reference of the spec's.
	Image string `json:"image,omitempty"`
	// Features are those that the spec turns on, in words. Ready says whether they work.
	Features []string `json:"features,omitempty"`
	// Operations are those that are under way.
	Operations []Operation `json:"operations,omitempty"`
	// OffSite is set while the spec has a bucket.
	OffSite OffSiteStatus `json:"offSite,omitzero"`
	// Leftovers are objects that no addon has any longer, and that `apply --prune` would delete.
	Leftovers []Object `json:"leftovers,omitempty"`
	// Warnings are failures of background work, which leave the cluster ready.
	Warnings []string `json:"warnings,omitempty"`
	FloatingStatus
}

// HostStatus is one host of a Status.
type HostStatus struct {
	ID                string `json:"id"`
	Address           string `json:"address"`
	Roles             []Role `json:"roles"`
	Pool              string `json:"pool,omitempty"`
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
	// Maintenance means that the host is drained and held out. It is then not Ready, and the cluster is ready without it.
	Maintenance bool `json:"maintenance,omitempty"`
	// Unreachable means that the host's agent has stopped reporting.
	Unreachable bool     `json:"silent,omitempty"`
	Fetched     int64    `json:"fetched,omitempty"`
	Needed      int64    `json:"needed,omitempty"`
	Failure     *Failure `json:"failure,omitempty"`
	Events      []Event  `json:"events,omitempty"`
}

// HostStatusFrom gives what a host's own report tells, which is all that is known without a leader.
func HostStatusFrom(h Host, r Report) HostStatus {
	status := HostStatus{
		ID: h.ID, Address: h.Address, Roles: []Role{h.Role}, NodeName: h.NodeName, Pool: h.Pool,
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

// RollbackStage is how far a rollback has come.
type RollbackStage string

// A rollback is pending from the first failure until the old settings work again.
const (
	RollbackPending RollbackStage = "pending"
	RollbackDone    RollbackStage = "done"
)
