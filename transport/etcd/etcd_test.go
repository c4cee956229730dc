package etcd

import (
	"context"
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
