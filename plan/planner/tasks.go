package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Task is one piece of cluster-wide work.
type Task struct {
	Kind plan.TaskKind
	// Host is the task's subject, where it has one.
	Host plan.Host
	// Via is the master to whose API server kubeadm is to talk. Current releases ignore the address in admin.conf.
	Via             plan.Host
	LabelsAndTaints plan.LabelsAndTaints
	// Spared are those of LabelsAndTaints that are left as the Node has them.
	Spared plan.LabelsAndTaints
	Drain  plan.Drain
	Addon  Addon
	// Deferral is set if a manifest may wait for a chart. While the record has the same, the manifest holds up nothing.
	Deferral string
	// Digest, where set, is to be committed with FinishTask once the task has run.
	Digest string
}

func (t Task) String() string {
	return strings.TrimSpace(string(t.Kind) + " " + t.Host.NodeName + t.Addon.Name)
}

func (r *view) dueTasks() []Task {
	tasks := r.raftTasks()
	leader, _ := r.Spec.Host(r.o.Leader)
	heirs := slices.DeleteFunc(r.Spec.StayingMasters(), func(h plan.Host) bool {
		return !r.o.Raft[h.ID] || !r.o.reports(h.ID) || (!r.Spec.StageOnly && !r.o.serves(h.ID))
	})
	if leader.Leaves() && len(heirs) > 0 {
		return append(tasks, Task{Kind: plan.HandOver, Host: heirs[0]})
	}
	tasks = append(tasks, r.handOverBeforeGoingOff(leader, heirs)...)
	switch {
	case r.Spec.StageOnly || r.AwaitsRebootstrap():
		return tasks
	case r.KubernetesCA == "":
		return append(tasks, Task{Kind: plan.CreatePKI})
	}
	if urgent := r.corruptionTasks(); len(urgent) > 0 {
		return append(tasks, urgent...)
	}
	serving := r.servingMasters()
	if len(serving) == 0 || (!r.APIOpen && len(serving) < plan.Majority(len(r.EtcdMembers))) {
		return tasks
	}
	// The rest needs kubeadm and its credentials, which a late or broken leader lacks.
	if !r.o.finished(leader.ID, plan.WriteControlPlane) {
		if r.o.reports(leader.ID) && !r.rechecks(leader) {
			tasks = append(tasks, Task{Kind: plan.HandOver, Host: append(heirs, serving...)[0]})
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
func (r *view) rechecks(h plan.Host) bool {
	report := r.o.report(h.ID)
	_, planned := r.Plans[h.ID].Step(plan.WriteControlPlane)
	return planned && r.EtcdMembers[h.ID].Status == fsm.MemberVoter && report.Failure == nil && report.AppliedGeneration > 0 &&
		report.AppliedGeneration < report.Stamp.Generation && !report.Converged
}

// raftTasks first removes agents that the operator has replaced. It adds a later
// master without a vote, and gives it one when it has caught up.
func (r *view) raftTasks() []Task {
	var tasks []Task
	for _, id := range slices.Sorted(maps.Keys(r.o.Raft)) {
		if _, member := r.Spec.Host(id); !member {
			return []Task{{Kind: plan.RemoveRaftMember, Host: plan.Host{ID: id}}}
		}
	}
	for _, h := range r.Spec.Masters() {
		switch votes, member := r.o.Raft[h.ID]; {
		case h.Leaves():
			if member && r.Slots[h.ID].Stage == fsm.Detached && !r.Paused && r.raftCanSpare(h.ID) {
				tasks = append(tasks, Task{Kind: plan.RemoveRaftMember, Host: h})
			}
		case !member && r.o.reports(h.ID):
			tasks = append(tasks, Task{Kind: plan.AddRaftMember, Host: h})
		case member && !votes && r.o.report(h.ID).LogGeneration == r.Stamp.Generation:
			tasks = append(tasks, Task{Kind: plan.PromoteRaftMember, Host: h})
		}
	}
	return tasks
}

func (r *view) kubernetesTasks(via plan.Host) []Task {
	if r.EtcdClusterID == 0 {
		return []Task{{Kind: plan.IdentifyEtcd}}
	}
	var tasks []Task
	whenChanged := func(kind plan.TaskKind, input ...any) {
		if digest := values.DigestOf(r.Restored, input); r.Done[kind] != digest {
			tasks = append(tasks, Task{Kind: kind, Via: via, Digest: digest})
		}
	}
	whenChanged(plan.PublishConfig, r.sharedCluster(), r.AddonImage.Core, plan.RoleBindings)
	if !r.APIOpen {
		return tasks
	}
	if r.Restored.Generation != 0 {
		whenChanged(plan.DeleteStaleNodes)
	}
	tasks = append(tasks, r.removedNodeTasks()...)
	tasks = append(tasks, r.addonTasks()...)
	tasks = append(tasks, r.labelTasks()...)
	// Until every API server writes the new form, one of them could write the old again.
	if encrypt := r.Spec.Kubernetes.EncryptSecrets; !r.mastersBusy &&
		(encrypt || r.Done[plan.RewriteSecrets] != "" || r.Restored.Generation != 0) {
		whenChanged(plan.RewriteSecrets, encrypt)
	}
	tasks = append(tasks, r.rotationTasks()...)
	return slices.Concat(tasks, r.etcdMemberTasks(), r.etcdUpkeepTasks(), r.rolloutTasks(), r.removalTasks())
}

// dnsCanSpread holds DNS back until its two replicas can land on two hosts, unless
// no second host is on its way. Otherwise the first Ready host would get both.
func (r *view) dnsCanSpread() bool {
	if r.Spec.Network.Plugin == plan.PluginNone {
		return true
	}
	ready, coming := 0, 0
	for _, h := range r.Spec.Hosts {
		if len(h.Taints) > 0 || h.Leaves() {
			continue
		}
		if r.o.Nodes[h.NodeName].Ready {
			ready++
		} else if r.o.reports(h.ID) && r.o.report(h.ID).Failure == nil {
			coming++
		}
	}
	return ready >= 2 || coming == 0
}
