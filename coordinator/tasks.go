package coordinator

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/kube"
	"github.com/sealer-seed/sealer/transport/pki"
)

func (t *tenure) runTask(ctx context.Context, state plan.State, task plan.Task) error {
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
	case plan.IdentifyEtcd, plan.AddEtcdLearner, plan.PromoteEtcdMember, plan.RemoveEtcdMember:
		return t.runEtcdTask(ctx, state, task)
	case plan.PublishConfig:
		return t.publishConfig(ctx, state.Spec)
	case plan.InstallKubeProxy:
		return t.kubeadmPhase(ctx, state.Spec, "addon", "kube-proxy")
	case plan.InstallDNS:
		return t.kubeadmPhase(ctx, state.Spec, "addon", "coredns")
	case plan.MarkNode:
		return t.markNode(ctx, task)
	}
	return fmt.Errorf("this agent does not know the task %s", task.Kind)
}

func (t *tenure) createPKI() error {
	kubernetes, err := pki.NewKubernetes()
	if err != nil {
		return err
	}
	return t.commit(entry{Change: plan.Change{OpenPKI: &plan.OpenPKI{KubernetesCA: kubernetes.CA.Cert}}, Kubernetes: &kubernetes})
}

// publishConfig uploads what joining nodes read. kubeadm also binds admin.conf to its role here.
func (t *tenure) publishConfig(ctx context.Context, spec plan.Spec) error {
	if err := t.kubeadmPhase(ctx, spec, "upload-config", "all"); err != nil {
		return err
	}
	client, err := kube.Connect()
	if err != nil {
		return err
	}
	return client.GrantNodeAccess(ctx)
}

func (t *tenure) kubeadmPhase(ctx context.Context, spec plan.Spec, phase, part string) error {
	self, _ := spec.Host(t.config.Mesh.Self().ID)
	config := filepath.Join(plan.KubeadmDir, "cluster.yaml")
	if err := os.WriteFile(config, []byte(spec.SharedConfig(self)), 0o600); err != nil {
		return err
	}
	return command.Kubeadm(ctx, "init", "phase", phase, part, "--config", config)
}

func (t *tenure) markNode(ctx context.Context, task plan.Task) error {
	client, err := kube.Connect()
	if err != nil {
		return err
	}
	if err := client.MarkNode(ctx, task.Host.NodeName, task.Marks); err != nil {
		return err
	}
	t.noteMarks(task.Host.NodeName, task.Marks)
	return nil
}
