package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan/lists"
)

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
	// Boot says which boot the host is in, and whether it needs another.
	Boot BootReport `json:"boot,omitzero"`
	// FullDisk is a directory of ours whose file system has no room left.
	FullDisk string `json:"fullDisk,omitempty"`
	// EtcdDiskFree is, on a master, roughly how many bytes are free beside etcd's data.
	EtcdDiskFree int64 `json:"etcdDiskFree,omitempty"`
	// Conditions are those of a master's own background work.
	Conditions Conditions `json:"conditions,omitempty"`
	// LogGeneration is, on a master, the generation that its copy of the log has reached.
	LogGeneration uint64 `json:"logGeneration,omitempty"`
	// CheckpointGeneration is that of a master's checkpoint.
	CheckpointGeneration uint64 `json:"checkpointGeneration,omitempty"`
	// AgentKeys is the AgentDigest of the keys that the agent holds.
	AgentKeys string `json:"agentKeys,omitempty"`
	// LogEmpty means that this master of a bootstrapped cluster has no log: it is new, or has lost it.
	LogEmpty bool `json:"logEmpty,omitempty"`
	// LogFailure is, on a master, why its copy of the log cannot grow.
	LogFailure string `json:"logFailure,omitempty"`
	// Floating is empty on a host whose plan has no floating addresses.
	Floating FloatingReport `json:"floating,omitzero"`
}

// Conditions says, by the name of each piece of background work that fails, why it does. They leave the cluster ready.
type Conditions map[string]string

// ScheduledBackup names that work in Conditions.
const ScheduledBackup = "scheduled-backup"

// Warnings gives each message after a prefix.
func (c Conditions) Warnings(prefix string) []string {
	return lists.Map(slices.Sorted(maps.Keys(c)), func(name string) string { return prefix + c[name] })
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
	LogIsBehind = "raft-log"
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

// KubeletSettles is how long a kubelet must run before a Ready that it has not renewed counts as its own.
// It compares its status every 10 s, and some releases write it only when it differs.
const KubeletSettles = 30 * time.Second
