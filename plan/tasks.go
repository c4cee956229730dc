package plan

import (
	"maps"
	"slices"
	"strings"
)

// TaskKind names a piece of cluster-wide work, which belongs to whoever leads.
type TaskKind string

// The kinds of task. Each may be interrupted, and run again by the next leader.
const (
	AddRaftMember      TaskKind = "add-raft-member"
	PromoteRaftMember  TaskKind = "promote-raft-member"
	RemoveRaftMember   TaskKind = "remove-raft-member"
	RemoveEtcdMember   TaskKind = "remove-etcd-member"
	HandOver           TaskKind = "hand-over"
	CreatePKI          TaskKind = "create-pki"
	IdentifyEtcd       TaskKind = "identify-etcd"
	AddEtcdLearner     TaskKind = "add-etcd-learner"
	PromoteEtcdMember  TaskKind = "promote-etcd-member"
	PublishConfig      TaskKind = "publish-config"
	MarkNode           TaskKind = "mark-node"
	CordonNode         TaskKind = "cordon-node"
	DrainNode          TaskKind = "drain-node"
	UncordonNode       TaskKind = "uncordon-node"
	DeleteNode         TaskKind = "delete-node"
	DeleteStaleNodes   TaskKind = "delete-stale-nodes"
	DeleteDroppedNodes TaskKind = "delete-dropped-nodes"
	DetachEtcdMember   TaskKind = "detach-etcd-member"
	CompactEtcd        TaskKind = "compact-etcd"
	DefragmentEtcd     TaskKind = "defragment-etcd"
	DisarmEtcd         TaskKind = "disarm-etcd"
	ClearCorruptAlarm  TaskKind = "clear-corrupt-alarm"
	BackUp             TaskKind = "back-up"
	RewriteSecrets     TaskKind = "rewrite-secrets"
	ApplyAddon         TaskKind = "apply-addon"
	AwaitAddon         TaskKind = "await-addon"
	DeleteOrphans      TaskKind = "delete-orphans"
)

// Task is one piece of cluster-wide work.
type Task struct {
	Kind TaskKind
	// Host is the task's subject, where it has one.
	Host Host
	// Via is the master to whose API server kubeadm is to talk. Current releases ignore the address in admin.conf.
	Via   Host
	Marks Marks
	Drain Drain
	Addon Addon
	// Digest, where set, is to be committed with FinishTask once the task has run.
	Digest string
}

func (t Task) String() string {
	return strings.TrimSpace(string(t.Kind) + " " + t.Host.NodeName + t.Addon.Name)
}

func (r *rollout) dueTasks() []Task {
	tasks := r.raftTasks()
	leader, _ := r.Spec.Host(r.o.Leader)
	heirs := slices.DeleteFunc(r.Spec.stayingMasters(), func(h Host) bool {
		_, heard := r.o.report(h.ID)
		return !r.o.Raft[h.ID] || !heard || !r.Spec.StageOnly && !r.o.serves(h.ID)
	})
	if leader.leaves() && len(heirs) > 0 {
		return append(tasks, Task{Kind: HandOver, Host: heirs[0]})
	}
	switch {
	case r.Spec.StageOnly || r.awaitsRefounding():
		return tasks
	case r.KubernetesCA == "":
		return append(tasks, Task{Kind: CreatePKI})
	}
	if urgent := r.corruptionTasks(); len(urgent) > 0 {
		return append(tasks, urgent...)
	}
	serving := r.servingMasters()
	if len(serving) == 0 || !r.APIOpen && len(serving) < Majority(len(r.Seats)) {
		return tasks
	}
	// The rest needs kubeadm and its credentials, which a late or broken leader lacks.
	if !r.o.finished(leader.ID, WriteControlPlane) {
		if _, heard := r.o.report(leader.ID); heard && !r.rechecks(leader) {
			tasks = append(tasks, Task{Kind: HandOver, Host: append(heirs, serving...)[0]})
		}
		return tasks
	}
	via := serving[0]
	if r.o.serves(leader.ID) {
		via = leader
	}
	return append(tasks, r.kubernetesTasks(via)...)
}

// rechecks reports whether an installed master is only going over a new plan.
func (r *rollout) rechecks(h Host) bool {
	report, _ := r.o.report(h.ID)
	_, planned := r.Plans[h.ID].Step(WriteControlPlane)
	return planned && r.Seats[h.ID].Status == SeatVoter && report.Failure == nil && report.AppliedGeneration > 0 &&
		report.AppliedGeneration < report.Stamp.Generation && !report.Converged
}

// raftTasks first removes agents that the operator has replaced. It adds a later
// master without a vote, and gives it one when it has caught up.
func (r *rollout) raftTasks() []Task {
	var tasks []Task
	for _, id := range slices.Sorted(maps.Keys(r.o.Raft)) {
		if _, member := r.Spec.Host(id); !member {
			return []Task{{Kind: RemoveRaftMember, Host: Host{ID: id}}}
		}
	}
	for _, h := range r.Spec.Masters() {
		report, heard := r.o.report(h.ID)
		switch votes, member := r.o.Raft[h.ID]; {
		case h.leaves():
			if member && r.Turns[h.ID].Stage == Detached && !r.Paused && r.raftCanSpare(h.ID) {
				tasks = append(tasks, Task{Kind: RemoveRaftMember, Host: h})
			}
		case !member && heard:
			tasks = append(tasks, Task{Kind: AddRaftMember, Host: h})
		case member && !votes && report.LogGeneration == r.Stamp.Generation:
			tasks = append(tasks, Task{Kind: PromoteRaftMember, Host: h})
		}
	}
	return tasks
}

func (r *rollout) kubernetesTasks(via Host) []Task {
	if r.EtcdClusterID == 0 {
		return []Task{{Kind: IdentifyEtcd}}
	}
	var tasks []Task
	whenChanged := func(kind TaskKind, input ...any) {
		if digest := digestOf(r.Restored, input); r.Done[kind] != digest {
			tasks = append(tasks, Task{Kind: kind, Via: via, Digest: digest})
		}
	}
	whenChanged(PublishConfig, r.sharedCluster(), r.AddonImage.Core, RoleBindings)
	if !r.APIOpen {
		return tasks
	}
	if r.Restored.Generation != 0 {
		whenChanged(DeleteStaleNodes)
	}
	tasks = append(tasks, r.removedNodeTasks()...)
	tasks = append(tasks, r.addonTasks()...)
	tasks = append(tasks, r.markTasks()...)
	// Until every API server writes the new form, one of them could write the old again.
	if encrypt := r.Spec.Kubernetes.EncryptSecrets; !r.mastersBusy && (encrypt || r.Done[RewriteSecrets] != "" || r.Restored.Generation != 0) {
		whenChanged(RewriteSecrets, encrypt)
	}
	return slices.Concat(tasks, r.seatTasks(), r.etcdUpkeepTasks(), r.rolloutTasks(), r.departureTasks())
}

// dnsCanSpread holds DNS back until its two replicas can land on two hosts, unless
// no second host is on its way. Otherwise the first Ready host would get both.
func (r *rollout) dnsCanSpread() bool {
	if r.Spec.Network.Plugin == PluginNone {
		return true
	}
	ready, coming := 0, 0
	for _, h := range r.Spec.Hosts {
		if len(h.Taints) > 0 || h.leaves() {
			continue
		}
		if r.o.Nodes[h.NodeName].Ready {
			ready++
		} else if report, heard := r.o.report(h.ID); heard && report.Failure == nil {
			coming++
		}
	}
	return ready >= 2 || coming == 0
}
