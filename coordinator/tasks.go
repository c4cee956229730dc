package coordinator

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

func (t *leaderTerm) runTask(ctx context.Context, state fsm.State, task planner.Task) error {
	id, address := raftServer(task.Host)
	switch task.Kind {
	case plan.AddRaftMember:
		return t.raft.AddNonvoter(id, address, 0, ioTimeout).Error()
	case plan.PromoteRaftMember:
		return t.raft.AddVoter(id, address, 0, ioTimeout).Error()
	case plan.RemoveRaftMember:
		return t.raft.RemoveServer(id, 0, ioTimeout).Error()
	case plan.HandOver:
		return t.raft.LeadershipTransferToServer(id, address).Error()
	case plan.CreatePKI:
		return t.createPKI()
	case plan.IdentifyEtcd, plan.AddEtcdLearner, plan.PromoteEtcdMember, plan.RemoveEtcdMember, plan.DetachEtcdMember:
		return t.runEtcdTask(ctx, state, task)
	case plan.CompactEtcd, plan.DefragmentEtcd, plan.DisarmEtcd:
		return t.runEtcdUpkeep(ctx, state, task)
	case plan.ClearCorruptAlarm:
		return t.clearCorruptAlarm(ctx, state)
	case plan.BackUp:
		return t.saveBackup(ctx, beforeUpgrade)
	}
	client, err := kube.Connect()
	if err != nil {
		return err
	}
	switch task.Kind {
	case plan.PublishConfig:
		return t.publishConfig(ctx, client, state, task.Via)
	case plan.RewriteSecrets:
		return client.RewriteSecrets(ctx)
	case plan.ApplyAddon, plan.AwaitAddon, plan.DeleteOrphans:
		return t.runAddonTask(ctx, client, state, task)
	case plan.DeleteStaleNodes:
		return t.deleteNodesWithoutHosts(ctx, client, func(string) bool { return true })
	case plan.DeleteDroppedNodes:
		return t.deleteDroppedNodes(ctx, client, state)
	case plan.LabelNode, plan.CordonNode, plan.DrainNode, plan.UncordonNode, plan.DeleteNode:
		return t.runNodeTask(ctx, client, state, task)
	}
	return fmt.Errorf("this agent does not know the task %s", task.Kind)
}

func (t *leaderTerm) createPKI() error {
	kubernetes, err := pki.NewKubernetes()
	if err != nil {
		return err
	}
	return t.commit(entry{Change: fsm.Change{OpenPKI: &fsm.OpenPKI{KubernetesCA: kubernetes.CA.Cert}}, Kubernetes: &kubernetes})
}

// publishConfig uploads what joining nodes read. kubeadm also binds admin.conf to its role here.
func (t *leaderTerm) publishConfig(ctx context.Context, client *kube.Client, state fsm.State, via plan.Host) error {
	// A file of its own, since a task that runs aside may write the other for this master.
	if _, err := runKubeadm(ctx, "upload.yaml", planner.SharedConfig(state, via), "upload-config", "all"); err != nil {
		return fmt.Errorf("through the API server of %s: %w", via.Address, err)
	}
	return client.GrantAccess(ctx)
}

func (t *leaderTerm) kubeadmPhase(ctx context.Context, state fsm.State, phase ...string) (output string, _ error) {
	self, _ := state.Spec.Host(t.config.Mesh.Self().ID)
	return runKubeadm(ctx, "cluster.yaml", planner.SharedConfig(state, self), phase...)
}

func runKubeadm(ctx context.Context, name, content string, phase ...string) (output string, _ error) {
	// Tasks that run aside may be reading it.
	config := filepath.Join(plan.KubeadmDir, name)
	if err := renameio.WriteFile(config, []byte(content), 0o600); err != nil {
		return "", err
	}
	return command.Run(
		ctx,
		filepath.Join(plan.BinDir, "kubeadm"),
		slices.Concat([]string{"init", "phase"}, phase, []string{"--config", config})...)
}

func (t *leaderTerm) runNodeTask(ctx context.Context, client *kube.Client, state fsm.State, task planner.Task) (err error) {
	name := task.Host.NodeName
	var node planner.Node
	switch task.Kind {
	case plan.DeleteNode:
		if err = client.DeleteNode(ctx, name); err == nil {
			t.noteNode(name, nil)
		}
		return err
	case plan.LabelNode:
		old := state.Labelled[task.Host.ID]
		if node, err = client.LabelNode(ctx, name, old, task.LabelsAndTaints); err == nil && !old.Equal(task.LabelsAndTaints) {
			err = t.commit(entry{Change: fsm.Change{SetLabels: &fsm.SetLabels{HostID: task.Host.ID, LabelsAndTaints: task.LabelsAndTaints}}})
		}
	default:
		node, err = client.Cordon(ctx, name, task.Kind != plan.UncordonNode)
	}
	if err != nil {
		return err
	}
	// A drain comes by every second, and must not keep every list of Nodes from counting.
	if task.Kind != plan.DrainNode || !t.observed().Nodes[name].Cordoned {
		t.noteNode(name, &node)
	}
	if task.Kind != plan.DrainNode {
		return nil
	}
	if task.Drain.Enabled {
		if err := client.Evict(ctx, name, node.Ready, task.Host.Removal == plan.Removed, task.Drain); err != nil {
			return err
		}
	}
	return t.commit(entry{Change: state.Advance(task.Host.ID, fsm.Drained)})
}

// deleteDroppedNodes first has the API refuse their kubelets, which would register again.
func (t *leaderTerm) deleteDroppedNodes(ctx context.Context, client *kube.Client, state fsm.State) error {
	if state.CanRefuseNodes() {
		if err := client.RefuseNodes(ctx, state.RemovedNodes()); err != nil {
			return err
		}
	}
	return t.deleteNodesWithoutHosts(ctx, client, func(name string) bool { return slices.Contains(state.DroppedNodes, name) })
}

// deleteNodesWithoutHosts removes, of the Nodes whose hosts are not in the spec, those that are stale.
func (t *leaderTerm) deleteNodesWithoutHosts(ctx context.Context, client *kube.Client, stale func(name string) bool) error {
	nodes, err := client.Nodes(ctx)
	// The spec is read last, so it has the host of every Node that has just registered.
	for _, h := range t.machine.state().Spec.Hosts {
		delete(nodes, h.NodeName)
	}
	for name := range nodes {
		if !stale(name) {
			continue
		}
		if err := client.DeleteNode(ctx, name); err != nil {
			return err
		}
		t.noteNode(name, nil)
	}
	return err
}
