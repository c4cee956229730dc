package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// TaskKind names a piece of cluster-wide work, which belongs to whoever leads.
type TaskKind string

// The kinds of task. Each may be interrupted, and run again by the next leader.
const (
	AddRaftMember     TaskKind = "add-raft-member"
	PromoteRaftMember TaskKind = "promote-raft-member"
	RemoveRaftMember  TaskKind = "remove-raft-member"
	RemoveEtcdMember  TaskKind = "remove-etcd-member"
	HandOver          TaskKind = "hand-over"
	CreatePKI         TaskKind = "create-pki"
	IdentifyEtcd      TaskKind = "identify-etcd"
	AddEtcdLearner    TaskKind = "add-etcd-learner"
	PromoteEtcdMember TaskKind = "promote-etcd-member"
	PublishConfig     TaskKind = "publish-config"
	InstallKubeProxy  TaskKind = "install-kube-proxy"
	InstallDNS        TaskKind = "install-dns"
	MarkNode          TaskKind = "mark-node"
)

// Task is one piece of cluster-wide work.
type Task struct {
	Kind TaskKind
	// Host is the task's subject, where it has one.
	Host  Host
	Marks Marks
	// Digest, where set, is to be committed with FinishTask once the task has run.
	Digest string
}

func (s State) dueTasks(o Observed) []Task {
	tasks := s.raftTasks(o)
	switch {
	case s.Spec.StageOnly:
		return tasks
	case s.KubernetesCA == "":
		return append(tasks, Task{Kind: CreatePKI})
	}
	serving := s.servingMasters(o)
	if len(serving) == 0 || !s.APIOpen && len(serving) < Majority(len(s.Seats)) {
		return tasks
	}
	// The rest needs kubeadm and its credentials, which a late or broken leader lacks.
	if !o.finished(o.Leader, WriteControlPlane) {
		if _, heard := o.report(o.Leader); heard && len(serving) > 0 {
			tasks = append(tasks, Task{Kind: HandOver, Host: serving[0]})
		}
		return tasks
	}
	return append(tasks, s.kubernetesTasks(o)...)
}

// raftTasks first removes agents that the operator has replaced. It adds a later
// master without a vote, and gives it one when it has caught up.
func (s State) raftTasks(o Observed) []Task {
	var tasks []Task
	for _, id := range slices.Sorted(maps.Keys(o.Raft)) {
		if _, member := s.Spec.Host(id); !member {
			return []Task{{Kind: RemoveRaftMember, Host: Host{ID: id}}}
		}
	}
	for _, h := range s.Spec.Masters() {
		report, heard := o.report(h.ID)
		switch votes, member := o.Raft[h.ID]; {
		case !member && heard:
			tasks = append(tasks, Task{Kind: AddRaftMember, Host: h})
		case member && !votes && report.LogGeneration == s.Stamp.Generation:
			tasks = append(tasks, Task{Kind: PromoteRaftMember, Host: h})
		}
	}
	return tasks
}

func (s State) servingMasters(o Observed) []Host {
	var serving []Host
	for _, h := range s.Spec.Masters() {
		if o.Raft[h.ID] && o.serves(h.ID) {
			serving = append(serving, h)
		}
	}
	return serving
}

func (s State) kubernetesTasks(o Observed) []Task {
	if s.EtcdClusterID == 0 {
		return []Task{{Kind: IdentifyEtcd}}
	}
	var tasks []Task
	whenChanged := func(kind TaskKind, input any) {
		if digest := fmt.Sprintf("%x", sha256.Sum256(encode(input))); s.Done[kind] != digest {
			tasks = append(tasks, Task{Kind: kind, Digest: digest})
		}
	}
	whenChanged(PublishConfig, s.Spec.apiNames(s.Spec.Masters()...))
	if !s.APIOpen {
		return tasks
	}
	whenChanged(InstallKubeProxy, s.Spec.kubeadmCluster(nil).SharedKernel)
	for _, h := range s.Spec.Hosts {
		if node, ok := o.Nodes[h.NodeName]; ok && !node.Marks.Equal(s.Spec.marksFor(h)) {
			tasks = append(tasks, Task{Kind: MarkNode, Host: h, Marks: s.Spec.marksFor(h)})
		}
	}
	if s.dnsCanSpread(o) {
		whenChanged(InstallDNS, s.Spec.Image.CoreDNSTag)
	}
	return append(tasks, s.seatTasks(o)...)
}

// dnsCanSpread holds DNS back until its two replicas can land on two hosts, unless
// no second host is on its way. Otherwise the first Ready host would get both.
func (s State) dnsCanSpread(o Observed) bool {
	if s.Spec.Network.Plugin == PluginNone {
		return true
	}
	ready, coming := 0, 0
	for _, h := range s.Spec.Hosts {
		if len(h.Taints) > 0 {
			continue
		}
		if o.Nodes[h.NodeName].Ready {
			ready++
		} else if r, heard := o.report(h.ID); heard && r.Failure == nil {
			coming++
		}
	}
	return ready >= 2 || coming == 0
}
