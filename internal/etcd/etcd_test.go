package etcd

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan"
)

// memberList is the part of etcd's Cluster API that lists and removes.
type memberList struct {
	clientv3.Cluster
	members []*etcdserverpb.Member
}

func (l *memberList) MemberList(context.Context, ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	return &clientv3.MemberListResponse{Header: &etcdserverpb.ResponseHeader{}, Members: slices.Clone(l.members)}, nil
}

func (l *memberList) MemberRemove(_ context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	l.members = slices.DeleteFunc(l.members, func(m *etcdserverpb.Member) bool { return m.ID == id })
	return &clientv3.MemberRemoveResponse{}, nil
}

func TestRemoveOthersLeavesOnlyTheSurvivor(t *testing.T) {
	survivor, stranger := plan.Host{IP: netip.MustParseAddr("192.0.2.1")}, plan.Host{IP: netip.MustParseAddr("192.0.2.9")}
	list := &memberList{members: []*etcdserverpb.Member{
		{ID: 2, Name: "m2", IsLearner: true, PeerURLs: []string{"https://192.0.2.2:2380"}},
		{ID: 1, Name: "m1", PeerURLs: []string{survivor.EtcdPeerURL()}},
	}}
	client := Client{&clientv3.Client{Cluster: list}}
	if err := client.RemoveOthers(t.Context(), stranger); err == nil || len(list.members) != 2 {
		t.Fatalf("for a host that is no member: %v, and %v are left", err, list.members)
	}
	if err := client.RemoveOthers(t.Context(), survivor); err != nil || len(list.members) != 1 || list.members[0].ID != 1 {
		t.Errorf("%v, and %v are left", err, list.members)
	}
}

// alarmedEtcd is the part of etcd's Maintenance API that tells of alarms and hashes, by endpoint.
type alarmedEtcd struct {
	clientv3.Maintenance
	alarm    *etcdserverpb.AlarmMember
	statuses map[string]*clientv3.StatusResponse
}

func (e alarmedEtcd) AlarmList(context.Context) (*clientv3.AlarmResponse, error) {
	return &clientv3.AlarmResponse{Alarms: []*etcdserverpb.AlarmMember{e.alarm}}, nil
}

func (e alarmedEtcd) Status(_ context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	return e.statuses[endpoint], nil
}

func (e alarmedEtcd) HashKV(_ context.Context, endpoint string, _ int64) (*clientv3.HashKVResponse, error) {
	return &clientv3.HashKVResponse{Header: e.statuses[endpoint].Header, Hash: 7}, nil
}

func TestOnlyMembersThatHaveAppliedTheCorruptAlarmAreCompared(t *testing.T) {
	fake := alarmedEtcd{
		alarm:    &etcdserverpb.AlarmMember{MemberID: 2, Alarm: etcdserverpb.AlarmType_CORRUPT},
		statuses: map[string]*clientv3.StatusResponse{},
	}
	var voters []plan.Host
	for i, id := range []string{"m1", "m2", "behind"} {
		h := plan.Host{ID: id, IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		status := &clientv3.StatusResponse{Header: &etcdserverpb.ResponseHeader{MemberId: uint64(i + 1)}}
		if id != "behind" {
			status.Errors = []string{fake.alarm.String()}
		}
		voters, fake.statuses[endpoint(h)] = append(voters, h), status
	}
	client := Client{&clientv3.Client{Maintenance: fake}}
	if alarmed, other := client.CheckHealthy(
		t.Context(),
		voters[0],
	), client.CheckHealthy(
		t.Context(),
		voters[2],
	); !errors.Is(alarmed, ErrCorrupt) ||
		other != nil {
		t.Errorf("a backup would meet %v under the alarm, and %v without", alarmed, other)
	}
	got := client.Health(t.Context(), voters, 1).Corruption
	if got == nil || !slices.Equal(got.Named, []string{"m2"}) || len(got.Hashes) != 2 || got.Hashes["m1"] != got.Hashes["m2"] {
		t.Errorf("got %+v", got)
	}
}
