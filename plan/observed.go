package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// reportLifetime is how long a report speaks for its host. Agents report every few seconds.
const reportLifetime = 20 * time.Second

// Report is what an agent says of itself.
type Report struct {
	// Stamp is that of the plan that the agent holds.
	Stamp Stamp `json:"stamp"`
	// Done lists the steps of that plan that were found or made true.
	Done []StepKind `json:"done,omitempty"`
	// Converged means that all of them were.
	Converged bool `json:"converged,omitempty"`
	// AppliedGeneration is that of the last plan that converged.
	AppliedGeneration uint64   `json:"appliedGeneration,omitempty"`
	Phase             Phase    `json:"phase"`
	Step              StepKind `json:"step,omitempty"`
	Failure           *Failure `json:"failure,omitempty"`
	// Paused means that the host changes nothing, by its own pause or the cluster's.
	Paused bool `json:"paused,omitempty"`
	// EtcdLost means that the etcd member of this plan once had data, and has it no more.
	EtcdLost bool `json:"etcdLost,omitempty"`
	// Events are the latest repairs, oldest first.
	Events []Event `json:"events,omitempty"`
	// Fetched and Needed count the bytes of the layers that this host's role needs.
	Fetched int64 `json:"fetched,omitempty"`
	Needed  int64 `json:"needed,omitempty"`
	// Holds is the digest of the plan's newest image, once this host has its every blob.
	Holds string `json:"holds,omitempty"`
	// Staged is the plan's NextImage, once the host has the layers that it needs of it.
	Staged string `json:"staged,omitempty"`
	// Agent is the digest of the agent that runs.
	Agent string `json:"agent,omitempty"`
	// KubeletStarted is when the kubelet started, by this host's clock. It is zero once that is KubeletSettles ago.
	KubeletStarted time.Time `json:"kubeletStarted,omitzero"`
	// FullDisk is a directory of ours whose file system has no room left.
	FullDisk string `json:"fullDisk,omitempty"`
	// EtcdDiskFree is, on a master, roughly how many bytes are free beside etcd's data.
	EtcdDiskFree int64 `json:"etcdDiskFree,omitempty"`
	// BackupFailure is, on a master, why its last scheduled backup was not taken.
	BackupFailure string `json:"backupFailure,omitempty"`
	// LogGeneration is, on a master, the generation that its copy of the log has reached.
	LogGeneration uint64 `json:"logGeneration,omitempty"`
	// LogEmpty means that this master of a founded cluster has no log: it is new, or has lost it.
	LogEmpty bool `json:"logEmpty,omitempty"`
	// LogFailure is, on a master, why its copy of the log cannot grow.
	LogFailure string `json:"logFailure,omitempty"`
}

// Failure is why a step or a task did not finish. It is retried all the same.
type Failure struct {
	Step     string `json:"step"`
	Message  string `json:"message"`
	Command  string `json:"command,omitempty"`
	Output   string `json:"output,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
	Attempts int    `json:"attempts"`
}

// The Step of failures that belong to no step of a plan.
const (
	StorePlan   = "store-plan"
	diskIsFull  = "disk"
	logIsBehind = "raft-log"
)

func (f Failure) String() string {
	text := fmt.Sprintf("step %s failed: %s", f.Step, f.Message)
	for _, part := range [][2]string{{"command", f.Command}, {"output", f.Output}, {"next", f.Remedy}} {
		if part[1] != "" {
			text += "\n  " + part[0] + ": " + strings.ReplaceAll(part[1], "\n", "\n    ")
		}
	}
	return text
}

// Heard is a report and when it arrived, by the leader's clock.
type Heard struct {
	Report Report
	At     time.Time
}

// Node is what the Kubernetes API says of a host.
type Node struct {
	Ready bool
	// WhyNotReady is the message of the Ready condition.
	WhyNotReady string
	// Heartbeat is when the kubelet last wrote that condition, by its host's clock.
	Heartbeat time.Time
	// Registered is when the API server made the Node. Its kubelet cannot change that.
	Registered time.Time
	// Marks are all of its labels and taints.
	Marks Marks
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
	Reports map[string]Heard
	// Raft holds the members of the raft group, and whether each votes.
	Raft map[string]bool
	// Nodes is by node name; it is nil while the API does not answer.
	Nodes map[string]Node
	// Unwell is the last result of TrackUnwell.
	Unwell map[string]time.Time
	// DNS means that the cluster's DNS Service answered a query.
	DNS bool
	// Kubelets holds, by node name, the Ready Nodes whose kubelets the API server is not known to reach.
	// A failure has no attempts before the first try.
	Kubelets map[string]Failure
	Etcd     EtcdHealth
	// TaskFailure is that of the cluster-wide task that is being retried.
	TaskFailure *Failure
	// WindowClosed means that Now is outside the maintenance window.
	WindowClosed bool
	// ReleaseFailure is why the leader could not look for, or fetch, a newer release.
	ReleaseFailure string
	// CloudWarning is what keeps the leader from making or deleting a worker.
	CloudWarning string
	// OtherFormats has, by agent ID, when the leader last refused an agent for its format.
	OtherFormats map[string]time.Time
}

// report returns a host's report, unless it is too old to speak for it.
func (o Observed) report(id string) (Report, bool) {
	heard, ok := o.Reports[id]
	if !ok || o.Now.Sub(heard.At) > reportLifetime {
		return Report{}, false
	}
	return heard.Report, true
}

// silent reports whether a host has had the time to report, and has not.
func (o Observed) silent(id string) bool {
	return !o.reports(id) && o.Now.Sub(o.Since) > reportLifetime
}

func (o Observed) finished(id string, kind StepKind) bool {
	r, _ := o.report(id)
	return slices.Contains(r.Done, kind)
}

// serves reports whether a master's control plane is whole and its API answers.
func (o Observed) serves(id string) bool {
	return o.finished(id, WriteControlPlane) && o.finished(id, AwaitAPI)
}

// converged reports whether a host is known to have carried out exactly this plan.
func (o Observed) converged(p Plan) bool {
	r, _ := o.report(p.Host.ID)
	return r.Converged && r.Stamp == p.Stamp
}

// reports says whether a host has a report that is recent enough to speak for it.
func (o Observed) reports(id string) bool {
	_, recent := o.report(id)
	return recent
}

// registered reports whether the API has a host's Node.
func (o Observed) registered(h Host) bool {
	_, found := o.Nodes[h.NodeName]
	return found
}

// nodeMissing is false while the API does not answer.
func (o Observed) nodeMissing(h Host) bool { return o.Nodes != nil && !o.registered(h) }
