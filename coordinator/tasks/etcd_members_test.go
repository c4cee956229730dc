package tasks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// fakeEtcd makes every change of its members that it is asked for, so any refusal is the leader's own.
type fakeEtcd struct {
	clientv3.Cluster
	clientv3.Maintenance
	clusterID, lastID uint64
	members           []*etcdserverpb.Member
	down              []uint64
	alarms            []*etcdserverpb.AlarmMember
	// differs is the member whose data is not the others'.
	differs uint64
	// upkeep lists what was done to the data.
	upkeep []string
}

func (f *fakeEtcd) member(id uint64) *etcdserverpb.Member {
	return f.members[slices.IndexFunc(f.members, func(m *etcdserverpb.Member) bool { return m.ID == id })]
}

// start publishes a member's name and client URL, as its first start does.
func (f *fakeEtcd) start(id uint64) {
	f.member(id).Name, f.member(id).ClientURLs = fmt.Sprint(id), []string{strings.Replace(f.member(id).PeerURLs[0], ":2380", ":2379", 1)}
}

func (f *fakeEtcd) MemberList(context.Context, ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	return &clientv3.MemberListResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: f.clusterID}, Members: slices.Clone(f.members)}, nil
}

func (f *fakeEtcd) MemberAddAsLearner(_ context.Context, peerURLs []string) (*clientv3.MemberAddResponse, error) {
	f.lastID++
	f.members = append(f.members, &etcdserverpb.Member{ID: f.lastID, PeerURLs: peerURLs, IsLearner: true})
	return &clientv3.MemberAddResponse{Member: f.member(f.lastID)}, nil
}

func (f *fakeEtcd) MemberPromote(_ context.Context, id uint64) (*clientv3.MemberPromoteResponse, error) {
	f.member(id).IsLearner = false
	return &clientv3.MemberPromoteResponse{}, nil
}

func (f *fakeEtcd) MemberRemove(_ context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	f.members = slices.DeleteFunc(f.members, func(m *etcdserverpb.Member) bool { return m.ID == id })
	return &clientv3.MemberRemoveResponse{}, nil
}

func (f *fakeEtcd) Status(_ context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	for _, m := range f.members {
		if slices.Contains(m.ClientURLs, endpoint) && !slices.Contains(f.down, m.ID) {
			status := &clientv3.StatusResponse{
				Header:      &etcdserverpb.ResponseHeader{MemberId: m.ID, Revision: 42},
				DbSize:      8 << 20,
				DbSizeInUse: 2 << 20,
			}
			for _, alarm := range f.alarms {
				status.Errors = append(status.Errors, alarm.String())
			}
			return status, nil
		}
	}
	return nil, errors.New("connection refused")
}

// etcdScene runs etcd's tasks. Its three masters have the members 1, 2 and 3.
type etcdScene struct {
	*fakeEtcd
	t       *testing.T
	leader  *fakeLeader
	masters []plan.Host
}

func newEtcdScene(t *testing.T) etcdScene {
	s := etcdScene{fakeEtcd: &fakeEtcd{clusterID: 7}, t: t, leader: newLeader(t, 3)}
	s.masters = s.leader.State().Spec.Masters()
	for _, h := range s.masters {
		s.lastID++
		s.members = append(s.members, &etcdserverpb.Member{ID: s.lastID, PeerURLs: []string{h.EtcdPeerURL()}})
		s.start(s.lastID)
		voter := fsm.SetEtcdMember{HostID: h.ID, Member: fsm.EtcdMember{Status: fsm.MemberVoter}}
		must(t, s.leader.Commit(voter))
	}
	s.leader.runner.Etcd = func([]plan.Host) (*etcd.Client, error) {
		client := clientv3.NewCtxClient(t.Context())
		client.Cluster, client.Maintenance, client.KV = s.fakeEtcd, s.fakeEtcd, fakeKV{fakeEtcd: s.fakeEtcd}
		return etcd.New(client), nil
	}
	must(t, s.run(plan.IdentifyEtcd))
	s.want("1 2 3", "voter 3")
	return s
}

// run runs a task for the last master.
func (s etcdScene) run(kind plan.TaskKind) error {
	return s.leader.run(planner.Task{Kind: kind, Host: s.masters[2]})
}

// want compares etcd's members, with ? after a learner, and what the state says of the last master's.
func (s etcdScene) want(inEtcd, recorded string) {
	s.t.Helper()
	var members []string
	for _, m := range s.members {
		members = append(members, fmt.Sprint(m.ID, map[bool]string{true: "?"}[m.IsLearner]))
	}
	record := s.leader.State().EtcdMembers[s.masters[2].ID]
	if got, gotRecord := strings.Join(members, " "), fmt.Sprint(record.Status, " ", record.MemberID); got != inEtcd || gotRecord != recorded {
		s.t.Fatalf("etcd has %q and the state %q, want %q and %q", got, gotRecord, inEtcd, recorded)
	}
}

func (s etcdScene) wantRefusal(kind plan.TaskKind, words string) {
	s.t.Helper()
	before := maps.Clone(s.leader.State().EtcdMembers)
	if err := s.run(kind); err == nil || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("%s gave %v, want %q", kind, err, words)
	}
	if after := s.leader.State().EtcdMembers; fmt.Sprint(after) != fmt.Sprint(before) {
		s.t.Fatalf("%s was refused, and yet recorded %v", kind, after)
	}
}

func TestAnEtcdMemberIsReplacedByWayOfALearner(t *testing.T) {
	s := newEtcdScene(t)
	s.down = []uint64{3}
	must(t, s.run(plan.RemoveEtcdMember))
	s.want("1 2", "reserved 0")
	must(t, s.run(plan.AddEtcdLearner))
	// The next leader may run the task again.
	must(t, s.run(plan.AddEtcdLearner))
	s.want("1 2 4?", "learner 4")
	s.wantRefusal(plan.PromoteEtcdMember, "not healthy yet")
	s.start(4)
	must(t, s.run(plan.PromoteEtcdMember))
	s.want("1 2 4", "voter 4")
}

func TestNoEtcdMemberIsChangedWhereThatIsUnsafe(t *testing.T) {
	s := newEtcdScene(t)
	s.down = []uint64{1}
	s.wantRefusal(plan.RemoveEtcdMember, "only 1 other")
	s.wantRefusal(plan.DetachEtcdMember, "only 1 of the 2")
	s.down = nil
	s.wantRefusal(plan.AddEtcdLearner, "which sealer did not add")
	s.clusterID = 8
	for _, kind := range []plan.TaskKind{plan.AddEtcdLearner, plan.PromoteEtcdMember, plan.RemoveEtcdMember, plan.DetachEtcdMember} {
		s.wantRefusal(kind, "answers as cluster 8")
	}
	s.want("1 2 3", "voter 3")
	s.clusterID = 7
	must(t, s.run(plan.DetachEtcdMember))
	s.want("1 2", " 0")
}
