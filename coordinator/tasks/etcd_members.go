package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const etcdDeadline = 20 * time.Second

// withEtcd asks etcd for its members first, since raft's quorum says nothing of etcd's, and an
// earlier leader may have done the work without recording it.
func withEtcd(run func(job, context.Context, *etcd.Client, etcd.Membership) error) definition {
	return func(j job, ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, etcdDeadline)
		defer cancel()
		client, err := j.Etcd(j.state.StayingEtcdVoters())
		if err != nil {
			return err
		}
		defer client.Close()
		members, err := client.Membership(ctx)
		if err != nil {
			return err
		}
		if j.task.Kind != plan.IdentifyEtcd && members.ClusterID != j.state.EtcdClusterID {
			return fmt.Errorf("etcd answers as cluster %x, but %x was bootstrapped here; its members are left as they are",
				members.ClusterID, j.state.EtcdClusterID)
		}
		return run(j, ctx, client, members)
	}
}

func (j job) identifyEtcd(_ context.Context, _ *etcd.Client, members etcd.Membership) error {
	found := fsm.RecordEtcd{ClusterID: members.ClusterID, MemberIDs: map[string]uint64{}}
	for _, h := range j.state.Spec.Masters() {
		found.MemberIDs[h.ID] = members.ID(h)
	}
	return j.Commit(found)
}

func (j job) addEtcdLearner(ctx context.Context, client *etcd.Client, members etcd.Membership) error {
	id, err := client.AddLearner(ctx, members, j.task.Host)
	if err != nil {
		return err
	}
	// A master that is leaving may be a member though the state does not say so.
	peers := slices.DeleteFunc(j.state.Spec.Masters(), func(h plan.Host) bool { return h.ID != j.task.Host.ID && members.ID(h) == 0 })
	member := j.member()
	member.Status, member.MemberID, member.InitialCluster = fsm.MemberLearner, id, plan.InitialCluster(peers)
	return j.setMember(member)
}

func (j job) promoteEtcdMember(ctx context.Context, client *etcd.Client, members etcd.Membership) error {
	member := j.member()
	if err := client.Promote(ctx, members, member.MemberID); err != nil {
		return err
	}
	member.Status = fsm.MemberVoter
	return j.setMember(member)
}

// removeEtcdMember makes room for the same master's next member.
func (j job) removeEtcdMember(ctx context.Context, client *etcd.Client, members etcd.Membership) error {
	if err := client.Remove(ctx, members, j.member().MemberID, plan.MayRemoveEtcdMember); err != nil {
		return err
	}
	return j.setMember(j.member().Vacated())
}

// detachEtcdMember removes the member of a master that leaves.
func (j job) detachEtcdMember(ctx context.Context, client *etcd.Client, members etcd.Membership) error {
	h := j.task.Host
	if j.state.Slots[h.ID].WasServing {
		_ = etcd.HandOver(ctx, j.Etcd, h) // the removal is safe without it
	}
	// An earlier leader may have added a learner without recording it.
	if err := client.Remove(ctx, members, members.ID(h), plan.MayDetachEtcdMember); err != nil {
		return err
	}
	return j.Commit(j.state.Advance(h.ID, fsm.Detached))
}

func (j job) member() fsm.EtcdMember { return j.state.EtcdMembers[j.task.Host.ID] }

func (j job) setMember(member fsm.EtcdMember) error {
	return j.Commit(fsm.SetEtcdMember{HostID: j.task.Host.ID, Member: member})
}
