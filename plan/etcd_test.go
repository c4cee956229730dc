package plan

import (
	"fmt"
	"testing"
)

func TestEtcdMembershipRules(t *testing.T) {
	// v is a healthy voter, d a dead one, l a healthy learner and x a dead one. The last is the subject.
	for _, c := range []struct {
		members string
		rule    func([]EtcdMember, uint64) error
		allowed bool
	}{
		{"vvd", MayRemoveEtcdMember, true}, {"vdv", MayRemoveEtcdMember, false}, {"vv", MayRemoveEtcdMember, false},
		{"vld", MayRemoveEtcdMember, false}, {"vx", MayRemoveEtcdMember, true},
		{"vv", MayDetachEtcdMember, true}, {"vvd", MayDetachEtcdMember, true}, {"vdv", MayDetachEtcdMember, false},
		{"vd", MayDetachEtcdMember, false}, {"v", MayDetachEtcdMember, false},
		{"vl", MayPromoteEtcdMember, true}, {"vx", MayPromoteEtcdMember, false},
		{"vvdl", MayPromoteEtcdMember, true}, {"vdl", MayPromoteEtcdMember, false},
	} {
		var members []EtcdMember
		for i, m := range c.members {
			members = append(members, EtcdMember{ID: uint64(i + 1), Learner: m == 'l' || m == 'x', Healthy: m == 'v' || m == 'l'})
		}
		want(t, "allowed for "+c.members, c.rule(members, uint64(len(members))) == nil, c.allowed)
	}
}

func TestSilenceRemovesNoMember(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m3")
	c.wait(replacementWindow)
	want(t, "the silent master's seat", c.s.Seats["m3"].Status, SeatVoter)
}

func TestALostMemberDoesNotWaitForAReservedSeat(t *testing.T) {
	c := installed(t, testSpec(5, 0))
	c.commit(Change{SetSeat: &SetSeat{HostID: "m5", Seat: c.s.Seats["m5"].Vacated()}})
	c.decide()
	c.converge("m5")
	c.loseEtcdData("m2")
	task := c.decide()[0]
	want(t, "the task", string(task.Kind)+" "+task.Host.ID, "remove-etcd-member m2")
}

func TestAFounderReplacedWhileEtcdIsIdentifiedKeepsItsMemberID(t *testing.T) {
	c := founded(t, testSpec(3, 0))
	c.commit(Change{OpenPKI: &OpenPKI{KubernetesCA: "CA"}})
	c.edit(func(s *Spec) { s.Hosts[2].ID, s.Hosts[2].Replaces = "fresh", "m3" })
	c.commit(Change{RecordEtcd: &RecordEtcd{ClusterID: 7, MemberIDs: map[string]uint64{"m1": 1, "m2": 2, "m3": 3}}})
	want(t, "the member that is to leave", c.s.Seats["fresh"].MemberID, 3)
}

func TestALateFounderJoinsTheMembersThatAreLeft(t *testing.T) {
	c := installed(t, testSpec(5, 0), "m4")
	c.commit(Change{SetSeat: &SetSeat{HostID: "m5", Seat: c.s.Seats["m5"].Vacated()}})
	c.hear("m4", Report{Stamp: c.s.Plans["m4"].Stamp, Failure: &Failure{Step: string(WriteControlPlane)}})
	c.decide()
	step, _ := c.s.Plans["m4"].Step(WriteControlPlane)
	want(t, "its member list", step.Etcd.InitialCluster, InitialCluster(c.s.Spec.Hosts[:4]))
}

func TestALostMemberIsReplacedBesideAMasterThatLeftUnwell(t *testing.T) {
	c := installed(t, testSpec(3, 3))
	c.edit(func(s *Spec) { s.Hosts[1].Fate = Removed })
	c.commit(c.s.Advance("m2", Detaching))
	c.decide()
	want(t, "whether the one that leaves is known to be sound", c.s.Turns["m2"].Sound, false)
	c.converge("m1", "m2")
	c.loseEtcdData("m3")
	c.decide()
	want(t, "the seat", c.s.Seats["m3"].Status, SeatLeaving)
}

func TestARestoreStopsEveryOldMemberBeforeItFounds(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	_, err := c.s.Apply(Change{SetSpec: &SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &Restore{Snapshot: "s", KubernetesCA: "another"}}})
	want(t, "refusing another cluster's backup", err != nil, true)
	c.commit(Change{SetSpec: &SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &Restore{Snapshot: "s", KubernetesCA: "CA"}}})
	want(t, "the tasks while one master runs on", c.run("m3"), "")
	_, founds := c.s.Plans["m1"].Step(FoundEtcd)
	want(t, "founding", founds, false)
	c.converge("m3")
	c.decide()
	step, _ := c.s.Plans["m1"].Step(FoundEtcd)
	want(t, "its input", fmt.Sprint(step.Etcd.Restored, step.Etcd.Incarnation), "{s 2} 1")
}

func TestTheOnlyMasterKeepsItsSeatWhenItsDataIsLost(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.loseEtcdData("m1")
	c.decide()
	want(t, "the seat of the only master", c.s.Seats["m1"].Status, SeatVoter)
}
