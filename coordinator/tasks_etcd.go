package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const etcdDeadline = 20 * time.Second

// connectEtcd is a variable for the tests.
var connectEtcd = etcd.Connect

// runEtcdTask asks etcd first, since raft's quorum says nothing of etcd's, and an
// earlier leader may have done the work without recording it.
func (t *leaderTerm) runEtcdTask(ctx context.Context, state fsm.State, task planner.Task) error {
	ctx, cancel := context.WithTimeout(ctx, etcdDeadline)
	defer cancel()
	client, err := connectEtcd(stayingVoters(state))
	if err != nil {
		return err
	}
	defer client.Close()
	members, err := client.Membership(ctx)
	if err != nil {
		return err
	}
	if task.Kind == plan.IdentifyEtcd {
		found := fsm.RecordEtcd{ClusterID: members.ClusterID, MemberIDs: map[string]uint64{}}
		for _, h := range state.Spec.Masters() {
			found.MemberIDs[h.ID] = members.ID(h)
		}
		return t.commit(entry{Change: fsm.Change{RecordEtcd: &found}})
	}
	if members.ClusterID != state.EtcdClusterID {
		return fmt.Errorf(
			"etcd answers as cluster %x, but %x was bootstrapped here; its members are left as they are",
			members.ClusterID,
			state.EtcdClusterID,
		)
	}

	member := state.EtcdMembers[task.Host.ID]
	switch task.Kind {
	case plan.AddEtcdLearner:
		// A master that is leaving may be a member though the state does not say so.
		peers := slices.DeleteFunc(state.Spec.Masters(), func(h plan.Host) bool { return h.ID != task.Host.ID && members.ID(h) == 0 })
		member.Status, member.InitialCluster = fsm.MemberLearner, plan.InitialCluster(peers)
		member.MemberID, err = client.AddLearner(ctx, members, task.Host)
	case plan.PromoteEtcdMember:
		member.Status, err = fsm.MemberVoter, client.Promote(ctx, members, member.MemberID)
	case plan.DetachEtcdMember:
		if state.Slots[task.Host.ID].WasServing {
			_ = etcd.HandOver(ctx, task.Host) // the removal is safe without it
		}
		// An earlier leader may have added a learner without recording it.
		if err := client.Remove(ctx, members, members.ID(task.Host), plan.MayDetachEtcdMember); err != nil {
			return err
		}
		return t.commit(entry{Change: state.Advance(task.Host.ID, fsm.Detached)})
	default:
		err = client.Remove(ctx, members, member.MemberID, plan.MayRemoveEtcdMember)
		member = member.Vacated()
	}
	if err != nil {
		return err
	}
	return t.commit(entry{Change: fsm.Change{SetEtcdMember: &fsm.SetEtcdMember{HostID: task.Host.ID, Member: member}}})
}
