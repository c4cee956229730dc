package tasks

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/plan"
)

type fakeKV struct {
	clientv3.KV
	fakeEtcd *fakeEtcd
}

func (f fakeKV) Compact(_ context.Context, revision int64, _ ...clientv3.CompactOption) (*clientv3.CompactResponse, error) {
	f.fakeEtcd.upkeep = append(f.fakeEtcd.upkeep, fmt.Sprint("compact to ", revision))
	return &clientv3.CompactResponse{}, nil
}

func (f *fakeEtcd) Defragment(_ context.Context, endpoint string) (*clientv3.DefragmentResponse, error) {
	f.upkeep = append(f.upkeep, "defragment "+endpoint)
	return &clientv3.DefragmentResponse{}, nil
}

func (f *fakeEtcd) AlarmList(context.Context) (*clientv3.AlarmResponse, error) {
	return &clientv3.AlarmResponse{Alarms: slices.Clone(f.alarms)}, nil
}

func (f *fakeEtcd) AlarmDisarm(_ context.Context, alarm *clientv3.AlarmMember) (*clientv3.AlarmResponse, error) {
	f.alarms = slices.DeleteFunc(f.alarms, func(a *etcdserverpb.AlarmMember) bool { return a.Alarm == alarm.Alarm })
	f.upkeep = append(f.upkeep, "disarm "+alarm.Alarm.String())
	return &clientv3.AlarmResponse{}, nil
}

func (f *fakeEtcd) HashKV(_ context.Context, endpoint string, _ int64) (*clientv3.HashKVResponse, error) {
	answer := &clientv3.HashKVResponse{Header: &etcdserverpb.ResponseHeader{Revision: 42}}
	if f.differs != 0 && slices.Contains(f.member(f.differs).ClientURLs, endpoint) {
		answer.Hash++
	}
	return answer, nil
}

func (s etcdScene) wantUpkeep(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.upkeep, want) || len(s.leader.repairs) != len(want) {
		s.t.Fatalf("did %q, with the events %q; want %q", s.upkeep, s.leader.repairs, want)
	}
}

func TestAFullEtcdIsTendedOnlyWhileEveryMemberAnswers(t *testing.T) {
	s := newEtcdScene(t)
	s.alarms = []*etcdserverpb.AlarmMember{{MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE}}
	upkeep := []plan.TaskKind{plan.CompactEtcd, plan.DefragmentEtcd, plan.DisarmEtcd}
	s.down = []uint64{1}
	for _, kind := range upkeep {
		s.wantRefusal(kind, "not every member answers")
	}
	s.wantUpkeep()
	s.down = nil
	for _, kind := range upkeep {
		must(t, s.run(kind))
	}
	s.wantUpkeep("compact to 42", "defragment https://192.0.2.3:2379", "disarm NOSPACE")
}

func TestTheCorruptAlarmIsClearedOnlyWhenTheMembersAgree(t *testing.T) {
	s := newEtcdScene(t)
	s.alarms = []*etcdserverpb.AlarmMember{
		{MemberID: 3, Alarm: etcdserverpb.AlarmType_CORRUPT}, {MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE},
	}
	s.differs = 3
	s.wantRefusal(plan.ClearCorruptAlarm, "not seen to agree")
	s.differs, s.down = 0, []uint64{3}
	s.wantRefusal(plan.ClearCorruptAlarm, "not seen to agree")
	s.wantUpkeep()
	// The alarm outlasts the member that it names.
	s.down, s.alarms[0].MemberID = nil, 9
	must(t, s.run(plan.ClearCorruptAlarm))
	s.wantUpkeep("disarm CORRUPT")
}
