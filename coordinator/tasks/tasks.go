// Package tasks does the leader's work on etcd and through the Kubernetes API.
//
// The planner says which task is due. Each may be cut short at any instant, and run again by the next leader.
package tasks

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// Leader is the master that runs the tasks.
type Leader interface {
	// State is the newest, which may be ahead of the one that a task was decided from.
	State() fsm.State
	Observed() planner.Observed
	Commit(fsm.Change) error
	CommitWithEvent(fsm.Change, plan.Event) error
	// NoteNode records what a task has made of a Node, so that the next decision does not wait for a poll. nil means deleted.
	NoteNode(name string, node *planner.Node)
	// NoteRepair records an event that goes with no change of the state.
	NoteRepair(text string)
	// ProbeEtcd asks etcd now, and keeps the answer for the next decision.
	ProbeEtcd(context.Context, fsm.State) plan.EtcdHealth
}

// API is the part of kube.Client that tasks use.
type API interface {
	Nodes(context.Context) (map[string]planner.Node, error)
	Node(ctx context.Context, name string) (planner.Node, error)
	LabelNode(ctx context.Context, name string, old, wanted plan.LabelsAndTaints) (planner.Node, error)
	Cordon(ctx context.Context, name string, cordoned bool) (planner.Node, error)
	Evict(ctx context.Context, node string, ready, removed bool, options plan.Drain) error
	CheckHoldsNoVolume(ctx context.Context, node string) error
	DeleteNode(ctx context.Context, name string) error
	RefuseNodes(ctx context.Context, names []string) error
	GrantAccess(context.Context) error
	RewriteSecrets(context.Context) error
}

// Runner runs tasks. It connects anew for each, as certificates and members change.
type Runner struct {
	Leader
	API      func() (API, error)
	Objects  func() (Objects, error)
	KeyUsers func() (KeyUsers, error)
	Etcd     func(voters []plan.Host) (*etcd.Client, error)
	// Kubeadm runs a phase of `kubeadm init`, with a configuration that it keeps under this file name.
	Kubeadm func(ctx context.Context, file, config string, phase ...string) (output string, _ error)
}

// Local runs tasks with the credentials of the master that this process runs on.
func Local(leader Leader) Runner {
	return Runner{
		Leader:   leader,
		API:      func() (API, error) { return kube.Connect() },
		Objects:  connectObjects,
		KeyUsers: func() (KeyUsers, error) { return kube.Connect() },
		Etcd:     etcd.Connect,
		Kubeadm:  runKubeadm,
	}
}

// job is one try at one task.
type job struct {
	Runner
	// state is the one that the task was decided from.
	state fsm.State
	task  planner.Task
}

type definition func(job, context.Context) error

var definitions = map[plan.TaskKind]definition{
	plan.IdentifyEtcd:       withEtcd(job.identifyEtcd),
	plan.AddEtcdLearner:     withEtcd(job.addEtcdLearner),
	plan.PromoteEtcdMember:  withEtcd(job.promoteEtcdMember),
	plan.RemoveEtcdMember:   withEtcd(job.removeEtcdMember),
	plan.DetachEtcdMember:   withEtcd(job.detachEtcdMember),
	plan.CompactEtcd:        asUpkeep(job.compactEtcd),
	plan.DefragmentEtcd:     asUpkeep(job.defragmentEtcd),
	plan.DisarmEtcd:         asUpkeep(job.disarmEtcd),
	plan.ClearCorruptAlarm:  job.clearCorruptAlarm,
	plan.PublishConfig:      withAPI(job.publishConfig),
	plan.RewriteSecrets:     withAPI(job.rewriteSecrets),
	plan.AwaitCABundle:      withKeyUsers(job.awaitCABundle),
	plan.RestartAddonPods:   withKeyUsers(job.restartAddonPods),
	plan.ForgetCAs:          withKeyUsers(job.forgetCAs),
	plan.AdvanceRotation:    withKeyUsers(job.advanceRotation),
	plan.LabelNode:          withAPI(job.labelNode),
	plan.CordonNode:         withAPI(job.setCordon),
	plan.UncordonNode:       withAPI(job.setCordon),
	plan.DrainNode:          withAPI(job.drainNode),
	plan.DeleteNode:         withAPI(job.deleteNode),
	plan.DeleteStaleNodes:   withAPI(job.deleteStaleNodes),
	plan.DeleteDroppedNodes: withAPI(job.deleteDroppedNodes),
	plan.ApplyAddon:         withObjects((*addonJob).apply),
	plan.AwaitAddon:         withObjects((*addonJob).await),
	plan.DeleteOrphans:      withObjects((*addonJob).deleteOrphans),
}

// Run tries a task once.
func (r Runner) Run(ctx context.Context, state fsm.State, task planner.Task) error {
	run, known := definitions[task.Kind]
	if !known {
		return fmt.Errorf("this agent does not know the task %s", task.Kind)
	}
	return run(job{r, state, task}, ctx)
}

func withAPI(run func(job, context.Context, API) error) definition {
	return func(j job, ctx context.Context) error {
		api, err := j.API()
		if err != nil {
			return err
		}
		return run(j, ctx, api)
	}
}

func (job) rewriteSecrets(ctx context.Context, api API) error { return api.RewriteSecrets(ctx) }
