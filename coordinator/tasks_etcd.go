package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/etcd"
)

const etcdDeadline = 20 * time.Second

// runEtcdTask asks etcd first, since raft's quorum says nothing of etcd's, and an
// earlier leader may have done the work without recording it.
func (t *tenure) runEtcdTask(ctx context.Context, state plan.State, task plan.Task) error {
	ctx, cancel := context.WithTimeout(ctx, etcdDeadline)
	defer cancel()
	client, err := etcd.Connect(state.EtcdVoters())
	if err != nil {
		return err
	}
	defer client.Close()
	members, err := client.Membership(ctx)
	if err != nil {
		return err
	}
	if task.Kind == plan.IdentifyEtcd {
		found := plan.RecordEtcd{ClusterID: members.ClusterID, MemberIDs: map[string]uint64{}}
		for _, h := range state.Spec.Masters() {
			found.MemberIDs[h.ID] = members.ID(h)
		}
		return t.commit(entry{Change: plan.Change{RecordEtcd: &found}})
	}
	if members.ClusterID != state.EtcdClusterID {
		return fmt.Errorf("etcd answers as cluster %x, but %x was founded here; its members are left as they are", members.ClusterID, state.EtcdClusterID)
	}

	seat := state.Seats[task.Host.ID]
	switch task.Kind {
	case plan.AddEtcdLearner:
		seat.Status, seat.InitialCluster = plan.SeatLearner, plan.InitialCluster(append(state.EtcdVoters(), task.Host))
		seat.MemberID, err = client.AddLearner(ctx, members, task.Host)
	case plan.PromoteEtcdMember:
		seat.Status, err = plan.SeatVoter, client.Promote(ctx, members, seat.MemberID)
	default:
		err = client.Remove(ctx, members, seat.MemberID)
		seat = seat.Vacated()
	}
	if err != nil {
		return err
	}
	return t.commit(entry{Change: plan.Change{SetSeat: &plan.SetSeat{HostID: task.Host.ID, Seat: seat}}})
}
