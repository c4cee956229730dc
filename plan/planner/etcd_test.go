package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestEtcdMembershipRules(t *testing.T) {
	// v is a healthy voter, d a dead one, l a healthy learner and x a dead one. The last is the subject.
	for _, c := range []struct {
		members string
		rule    func([]plan.EtcdMemberHealth, uint64) error
		allowed bool
	}{
		{"vvd", plan.MayRemoveEtcdMember, true}, {"vdv", plan.MayRemoveEtcdMember, false}, {"vv", plan.MayRemoveEtcdMember, false},
		{"vld", plan.MayRemoveEtcdMember, false}, {"vx", plan.MayRemoveEtcdMember, true},
		{"vv", plan.MayDetachEtcdMember, true}, {"vvd", plan.MayDetachEtcdMember, true}, {"vdv", plan.MayDetachEtcdMember, false},
		{"vd", plan.MayDetachEtcdMember, false}, {"v", plan.MayDetachEtcdMember, false},
		{"vl", plan.MayPromoteEtcdMember, true}, {"vx", plan.MayPromoteEtcdMember, false},
		{"vvdl", plan.MayPromoteEtcdMember, true}, {"vdl", plan.MayPromoteEtcdMember, false},
	} {
		var members []plan.EtcdMemberHealth
		for i, m := range c.members {
			members = append(members, plan.EtcdMemberHealth{ID: uint64(i + 1), Learner: m == 'l' || m == 'x', Healthy: m == 'v' || m == 'l'})
		}
		want(t, "allowed for "+c.members, c.rule(members, uint64(len(members))) == nil, c.allowed)
	}
}

func TestSilenceRemovesNoMember(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m3")
	c.wait(fsm.ReplacementWindow)
	want(t, "the silent master's seat", c.s.EtcdMembers["m3"].Status, fsm.MemberVoter)
}

func TestALostMemberDoesNotWaitForAReservedEtcdMember(t *testing.T) {
	c := installed(t, testSpec(5, 0))
	c.commit(fsm.SetEtcdMember{HostID: "m5", Member: c.s.EtcdMembers["m5"].Vacated()})
	c.decide()
	c.converge("m5")
	c.loseEtcdData("m2")
	task := c.decide()[0]
	want(t, "the task", string(task.Kind)+" "+task.Host.ID, "remove-etcd-member m2")
}

func TestAnInitialMemberReplacedWhileEtcdIsIdentifiedKeepsItsMemberID(t *testing.T) {
	c := bootstrapped(t, testSpec(3, 0))
	c.commit(fsm.OpenPKI{KubernetesCA: "CA"})
	c.edit(func(s *plan.Spec) { s.Hosts[2].ID, s.Hosts[2].Replaces = "fresh", "m3" })
	c.commit(fsm.RecordEtcd{ClusterID: 7, MemberIDs: map[string]uint64{"m1": 1, "m2": 2, "m3": 3}})
	want(t, "the member that is to leave", c.s.EtcdMembers["fresh"].MemberID, 3)
}

func TestALateInitialMemberJoinsTheMembersThatAreLeft(t *testing.T) {
	c := installed(t, testSpec(5, 0), "m4")
	c.commit(fsm.SetEtcdMember{HostID: "m5", Member: c.s.EtcdMembers["m5"].Vacated()})
	c.hear("m4", plan.Report{Stamp: c.s.Plans["m4"].Stamp, Failure: &plan.Failure{Step: string(plan.WriteControlPlane)}})
	c.decide()
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans["m4"], plan.WriteControlPlane)
	want(t, "its member list", input.Etcd.InitialCluster, plan.InitialCluster(c.s.Spec.Hosts[:4]))
}

func TestALateInitialMemberOfARestoredEtcdJoinsTheMembersThatAreLeft(t *testing.T) {
	c := installed(t, testSpec(5, 0), "m4")
	beforeRestore := c.s.Stamp.Generation
	c.edit(func(*plan.Spec) {})
	c.s.Restored = plan.Restored{Snapshot: "sha256:1", Generation: c.s.Stamp.Generation}
	c.commit(fsm.SetEtcdMember{HostID: "m5", Member: c.s.EtcdMembers["m5"].Vacated()})
	failure := &plan.Failure{Step: string(plan.WriteControlPlane)}
	c.hear("m4", plan.Report{Stamp: c.s.Plans["m4"].Stamp, AppliedGeneration: beforeRestore, Failure: failure})
	c.decide()
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans["m4"], plan.WriteControlPlane)
	want(t, "its member list", input.Etcd.InitialCluster, plan.InitialCluster(c.s.Spec.Hosts[:4]))
}

func TestALostMemberIsReplacedBesideAMasterThatLeftUnwell(t *testing.T) {
	c := installed(t, testSpec(3, 3))
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.commit(c.s.Advance("m2", fsm.Detaching))
	c.decide()
	want(t, "whether the one that leaves is known to be sound", c.s.Slots["m2"].WasServing, false)
	c.converge("m1", "m2")
	c.loseEtcdData("m3")
	c.decide()
	want(t, "the seat", c.s.EtcdMembers["m3"].Status, fsm.MemberLeaving)
}

func TestARestoreStopsEveryOldMemberBeforeItFounds(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	_, err := c.s.Apply(
		fsm.SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &fsm.Restore{Snapshot: "s", KubernetesCA: "another"}},
	)
	want(t, "refusing another cluster's backup", err != nil, true)
	c.commit(fsm.SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &fsm.Restore{Snapshot: "s", KubernetesCA: "CA"}})
	want(t, "the tasks while one master runs on", c.run("m3"), "")
	_, founds := c.s.Plans["m1"].Step(plan.BootstrapEtcd)
	want(t, "founding", founds, false)
	c.converge("m3")
	c.decide()
	input, _ := plan.InputOf[plan.EtcdInput](c.s.Plans["m1"], plan.BootstrapEtcd)
	want(t, "its input", fmt.Sprint(input.Restored, input.Incarnation), "{s 2} 1")
}

func TestTheOnlyMasterKeepsItsEtcdMemberWhenItsDataIsLost(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.loseEtcdData("m1")
	c.decide()
	want(t, "the seat of the only master", c.s.EtcdMembers["m1"].Status, fsm.MemberVoter)
}
