package etcd

import (
	"fmt"
	"net/netip"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan"
)

// fullEtcd has three members, the second of which has raised NOSPACE.
func fullEtcd() (Client, []plan.Host, *memberList) {
	fake := alarmedEtcd{
		alarm:    &etcdserverpb.AlarmMember{MemberID: 2, Alarm: etcdserverpb.AlarmType_NOSPACE},
		statuses: map[string]*clientv3.StatusResponse{},
	}
	var voters []plan.Host
	list := &memberList{}
	for id := uint64(1); id <= 3; id++ {
		h := plan.Host{ID: fmt.Sprint("m", id), IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(id)})}
		voters, list.members = append(voters, h), append(list.members, &etcdserverpb.Member{ID: id, ClientURLs: []string{endpoint(h)}})
		fake.statuses[endpoint(h)] = &clientv3.StatusResponse{
			Header: &etcdserverpb.ResponseHeader{MemberId: id}, DbSize: 9, DbSizeInUse: 7, Errors: []string{fake.alarm.String()},
		}
	}
	return Client{&clientv3.Client{Maintenance: fake, Cluster: list}}, voters, list
}

func TestHealthHasEachMembersSizeAndAlarms(t *testing.T) {
	client, voters, _ := fullEtcd()
	const want = "map[m1:{9 7 8 []} m2:{9 7 8 [NOSPACE]} m3:{9 7 8 []}]"
	if got := fmt.Sprint(client.Health(t.Context(), voters, 8).Members); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMemberCanLeaveAFullEtcd(t *testing.T) {
	client, _, list := fullEtcd()
	membership, err := client.Membership(t.Context())
	if err == nil {
		err = client.Remove(t.Context(), membership, 3, plan.MayRemoveEtcdMember)
	}
	if err != nil || len(list.members) != 2 {
		t.Errorf("%d members are left: %v", len(list.members), err)
	}
}
