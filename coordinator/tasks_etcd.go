package coordinator

import (
	"context"
	"fmt"
	"slices"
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
	voters := slices.DeleteFunc(state.Spec.Masters(), func(h plan.Host) bool { return state.Seats[h.ID].Status != plan.SeatVoter })
	client, err := etcd.Connect(voters)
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
		for _, h := range voters {
			found.MemberIDs[h.ID] = members.ID(h)
		}
		return t.commit(entry{Change: plan.Change{RecordEtcd: &found}})
	}
	if members.ClusterID != state.EtcdClusterID {
		return fmt.Errorf("etcd answers as cluster %x, but %x was founded here; its members are left as they are", members.ClusterID, state.EtcdClusterID)
	}

	seat := state.Seats[task.Host.ID]
	if task.Kind == plan.AddEtcdLearner {
		seat.Status, seat.InitialCluster = plan.SeatLearner, plan.InitialCluster(append(voters, task.Host))
		seat.MemberID, err = addLearner(ctx, client, members, task.Host)
	} else {
		seat.Status = plan.SeatVoter
		err = client.Promote(ctx, members, seat.MemberID)
	}
	if err != nil {
		return err
	}
	return t.commit(entry{Change: plan.Change{SetSeat: &plan.SetSeat{HostID: task.Host.ID, Seat: seat}}})
}

func addLearner(ctx context.Context, client *etcd.Client, members etcd.Membership, h plan.Host) (uint64, error) {
	if id := members.ID(h); id != 0 {
		return id, nil
	}
	return client.AddLearner(ctx, h)
}
