package planner

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// reportLifetime is how long a report speaks for its host. Agents report every few seconds.
const reportLifetime = 20 * time.Second

// ReceivedReport is a report and when it arrived, by the leader's clock.
type ReceivedReport struct {
	Report plan.Report
	At     time.Time
}

// Node is what the Kubernetes API says of a host.
type Node struct {
	// UID is another each time that the Node registers.
	UID   string
	Ready bool
	// WhyNotReady is the message of the Ready condition.
	WhyNotReady string
	// Heartbeat is when the kubelet last wrote that condition, by its host's clock.
	Heartbeat time.Time
	// Registered is when the API server made the Node. Its kubelet cannot change that.
	Registered time.Time
	// LabelsAndTaints are all of its labels and taints.
	LabelsAndTaints plan.LabelsAndTaints
	// Cordoned means by a task of ours. A Node that the operator has cordoned stays so.
	Cordoned bool
}

// Observed is all that the leader knows beside the replicated state.
type Observed struct {
	Now time.Time
	// Since is when the leader began to listen for reports, or last began to listen for a new host's.
	Since time.Time
	// Leader is the agent ID of the observer.
	Leader  string
	Reports map[string]ReceivedReport
	// Raft holds the members of the raft group, and whether each votes.
	Raft map[string]bool
	// Nodes is by node name; it is nil while the API does not answer.
	Nodes map[string]Node
	// NotReadySince is the last result of TrackNotReady.
	NotReadySince map[string]time.Time
	// DNS means that the cluster's DNS Service answered a query.
	DNS bool
	// Kubelets holds, by node name, the Ready Nodes whose kubelets the API server is not known to reach.
	// A failure has no attempts before the first try.
	Kubelets map[string]plan.Failure
	Etcd     plan.EtcdHealth
	// TaskFailure is that of the cluster-wide task that is being retried.
	TaskFailure *plan.Failure
	// TasksLack says, by a task's name, what it last waited for, long before that counts as a failure.
	TasksLack map[string]string
	// WindowClosed means that Now is outside the maintenance window.
	WindowClosed bool
	// Conditions are those of the leader's controllers.
	Conditions plan.Conditions
	// Drift is what the leader last found in each addon's objects.
	Drift map[Addon][]plan.Drift
	// OtherFormats has, by agent ID, when the leader last refused an agent for its format.
	OtherFormats map[string]time.Time
}

// report gives a host's report. One that is too old to speak for it counts as empty.
func (o Observed) report(id string) plan.Report {
	if !o.reports(id) {
		return plan.Report{}
	}
	return o.Reports[id].Report
}

// unreachable reports whether a host has had the time to report, and has not.
func (o Observed) unreachable(id string) bool {
	return !o.reports(id) && o.Now.Sub(o.Since) > reportLifetime
}

func (o Observed) finished(id string, kind plan.StepKind) bool {
	return slices.Contains(o.report(id).Done, kind)
}

// serves reports whether a master's control plane is whole and its API answers.
func (o Observed) serves(id string) bool {
	return o.finished(id, plan.WriteControlPlane) && o.finished(id, plan.AwaitAPI)
}

// converged reports whether a host is known to have carried out exactly this plan.
func (o Observed) converged(p plan.Plan) bool {
	r := o.report(p.Host.ID)
	return r.Converged && r.Stamp == p.Stamp
}

// reports says whether a host has a report that is recent enough to speak for it.
func (o Observed) reports(id string) bool {
	received, ok := o.Reports[id]
	return ok && o.Now.Sub(received.At) <= reportLifetime
}

// registered reports whether the API has a host's Node.
func (o Observed) registered(h plan.Host) bool {
	_, found := o.Nodes[h.NodeName]
	return found
}

// nodeMissing is false while the API does not answer.
func (o Observed) nodeMissing(h plan.Host) bool { return o.Nodes != nil && !o.registered(h) }
