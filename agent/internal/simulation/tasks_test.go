package simulation

import (
	"context"
	"errors"

	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// runTask models those that the coordinator does itself, and passes the rest to the real runner.
func (t *leaderTerm) runTask(state fsm.State, task planner.Task) error {
	w := t.world
	switch task.Kind {
	case plan.AddRaftMember, plan.PromoteRaftMember, plan.RemoveRaftMember:
		return t.changeGroup(task)
	case plan.HandOver:
		return t.handOver(w.machine(task.Host.ID))
	case plan.CreatePKI:
		keys := must(pki.NewKubernetes())
		w.keys[keys.CA.Cert] = keys
		return t.Commit(fsm.OpenPKI{KubernetesCA: keys.CA.Cert})
	case plan.BackUp, plan.BackUpForRotation:
		if !w.apiAnswers(t.machine) || w.mishap(30) {
			return errors.New("the backup has failed")
		}
		w.backUp()
		return nil
	}
	return tasks.Runner{
		Leader:  t,
		API:     func() (tasks.API, error) { return t.connectAPI() },
		Objects: func() (tasks.Objects, error) { return t.connectAPI() },
		Etcd: func(voters []plan.Host) (*etcd.Client, error) {
			return t.connectEtcd(voters, w.flaw.skipsCheckOf(task.Kind))
		},
		KeyUsers: func() (tasks.KeyUsers, error) {
			_, err := t.connectAPI()
			return keyUsers{world: w}, err
		},
		Kubeadm: t.kubeadm,
	}.Run(context.Background(), state, task)
}

// The methods below make a leaderTerm a tasks.Leader.

func (t *leaderTerm) State() fsm.State { return t.world.state() }

func (t *leaderTerm) CommitWithEvent(change fsm.Change, _ plan.Event) error { return t.Commit(change) }

func (*leaderTerm) NoteRepair(string) {}

func (t *leaderTerm) NoteNode(name string, node *planner.Node) {
	_, known := t.nodes[name]
	if known && node != nil {
		t.nodes[name] = *node
	} else {
		delete(t.nodes, name)
	}
}

func (t *leaderTerm) ProbeEtcd(ctx context.Context, state fsm.State) plan.EtcdHealth {
	voters := state.StayingEtcdVoters()
	client, err := t.connectEtcd(voters, false)
	if err != nil {
		t.health = plan.EtcdHealth{Error: err.Error()}
		return t.health
	}
	defer client.Close()
	t.health = client.Health(ctx, voters, planner.EtcdQuota(state.Spec))
	return t.health
}
