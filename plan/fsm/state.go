// Package fsm is the state that the masters replicate with raft, and the changes that its log holds.
//
// Every later release replays old logs, so what Apply makes of a stored change must never change.
// Deciding on changes is the job of package planner, which may.
package fsm

import "github.com/sealer-seed/sealer/plan"

// State is the replicated state of a cluster, less its keys. It is a value:
// Apply returns a new one and leaves the maps of the old one as they were.
type State struct {
	// Stamp is that of the newest plan.
	Stamp plan.Stamp `json:"stamp"`
	Spec  plan.Spec  `json:"spec"`
	// KubernetesCA is the certificate of the first CA, by which backups know their cluster. Once it is set, BarrierPKI is open.
	KubernetesCA  string `json:"kubernetesCA,omitempty"`
	EtcdClusterID uint64 `json:"etcdClusterID,omitempty"`
	// Keys says which keys have followed the first.
	Keys Keys `json:"keys,omitzero"`
	// APIOpen latches BarrierAPI.
	APIOpen bool `json:"apiOpen,omitempty"`
	// NetworkSeen means that, with PluginNone, a Node has been Ready. From then on every Node must be.
	NetworkSeen bool `json:"networkSeen,omitempty"`
	// Paused stops all that the agents would change: repairs, rollouts, addons and scaling.
	Paused bool `json:"paused,omitempty"`
	// TokenDomain is the DNS domain that the cluster was created with. Tokens name it as their issuer, so it stays.
	TokenDomain string `json:"tokenDomain,omitempty"`
	// Restored is the last restore, if there was one.
	Restored plan.Restored `json:"restored,omitzero"`
	// OffSite is the newest off-site backup that was verified.
	OffSite plan.OffSiteCopy `json:"offSite,omitzero"`
	// LogRebuilds counts the epochs that began with a rebuilt raft log, and left etcd as it was.
	LogRebuilds uint64 `json:"logRebuilds,omitempty"`
	// DroppedNodes names the Nodes of the hosts that have left the spec, oldest first.
	DroppedNodes []string    `json:"droppedNodes,omitempty"`
	Credentials  Credentials `json:"credentials,omitzero"`
	Checks       Checks      `json:"checks,omitzero"`
	// Automatic means that the leader made the spec, whose rollout therefore keeps to the maintenance window.
	Automatic bool `json:"automatic,omitempty"`
	// AddonImage is the newest image that every host in reach runs. Addons follow it.
	AddonImage plan.Image `json:"addonImage,omitzero"`
	// Addons is by name. Orphans are objects that addons once had, and that are still to be deleted.
	Addons  map[string]AddonRecord `json:"addons,omitempty"`
	Orphans []plan.Object          `json:"orphans,omitempty"`
	// Leftovers are objects that addons once had, and that stay until Spec.Prune names them.
	Leftovers []plan.Object `json:"leftovers,omitempty"`
	// Doubtful are objects of manifests that the first release applied, without recording whether they were there before.
	Doubtful []plan.Object `json:"doubtful,omitempty"`
	// Slots, Repairs, EtcdMembers and Plans are by agent ID.
	Slots       map[string]Slot       `json:"turns,omitempty"`
	Repairs     map[string]Repair     `json:"repairs,omitempty"`
	EtcdMembers map[string]EtcdMember `json:"seats,omitempty"`
	Plans       map[string]plan.Plan  `json:"plans,omitempty"`
	// Labelled holds, by agent ID, the labels and taints that the leader last set. No others are ever removed.
	Labelled map[string]plan.LabelsAndTaints `json:"marked,omitempty"`
	// Mends holds what the leader has lately put back by itself: objects, and the labels and taints of Nodes.
	Mends map[string]Mend `json:"mends,omitempty"`
	// Chores is by agent ID.
	Chores map[string]ChoreRecord `json:"chores,omitempty"`
	// Rollbacks holds, by agent ID, the hosts on which the spec's settings failed. Any of them halts the rollout.
	Rollbacks map[string]Rollback `json:"rollbacks,omitempty"`
	// PendingInstances is by name, and Retired names the instances that the leader is still to delete.
	PendingInstances map[string]PendingInstance `json:"recruits,omitempty"`
	Retired          []string                   `json:"retired,omitempty"`
	// PausedWorkers holds the agent IDs of the cloud's workers that were paused at their last report.
	PausedWorkers []string `json:"pausedWorkers,omitempty"`
	// Done holds, for each finished task, the digest of its input.
	Done map[plan.TaskKind]string `json:"done,omitempty"`
}
