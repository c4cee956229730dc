package plan

import (
	"slices"
	"testing"
)

func TestBarriersOpenInOrder(t *testing.T) {
	spec := testSpec(3, 1)
	spec.StageOnly = true
	c := founded(t, spec)
	want(t, "the tasks while staging", len(c.decide()), 0)
	want(t, "a staged host's barrier", c.s.Plans["m1"].Awaits, BarrierInstall)

	c.edit(func(s *Spec) { s.StageOnly = false })
	want(t, "the first task", c.decide()[0].Kind, CreatePKI)
	want(t, "the barrier", c.s.Plans["m1"].Awaits, BarrierPKI)

	c.commit(Change{OpenPKI: &OpenPKI{KubernetesCA: "CA"}})
	c.decide()
	_, founds := c.s.Plans["m1"].Step(FoundEtcd)
	want(t, "founding", founds, true)
	c.converge("m1")
	want(t, "the tasks with one master of three", len(c.decide()), 0)
	c.converge("m2")
	want(t, "the task with two", c.decide()[0].Kind, IdentifyEtcd)

	c.commit(Change{RecordEtcd: &RecordEtcd{ClusterID: 7, MemberIDs: map[string]uint64{"m1": 1, "m2": 2, "m3": 3}}})
	publish := c.decide()[0]
	_, founds = c.s.Plans["m3"].Step(FoundEtcd)
	want(t, "founding once etcd is recorded", founds, false)
	want(t, "the worker's barrier", c.s.Plans["w1"].Awaits, BarrierAPI)

	c.commit(Change{FinishTask: &FinishedTask{Kind: publish.Kind, Digest: publish.Digest}})
	c.decide()
	want(t, "the worker's barrier at the end", c.s.Plans["w1"].Awaits, "")
}

func TestALateWorkerHoldsUpNobody(t *testing.T) {
	c := installed(t, testSpec(1, 2), "w2")
	for _, h := range c.s.Outlook().Summarize(c.o).Hosts {
		want(t, h.ID+" being ready", h.Ready, h.ID != "w2")
	}
	want(t, "settled", c.s.Outlook().Summarize(c.o).Settled, true)
	want(t, "the late worker's barrier", c.s.Plans["w2"].Awaits, "")
}

func (c *scene) mastersWithSAN(name string) (n int) {
	for _, p := range c.s.Plans {
		if step, ok := p.Step(WriteControlPlane); ok && slices.Contains(step.Kubeadm.SANs, name) {
			n++
		}
	}
	return n
}

func (c *scene) rollOut(name string) {
	c.edit(func(s *Spec) { s.CertSANs = []string{name} })
	for i := range 3 {
		c.decide()
		want(c, "the masters that were sent "+name, c.mastersWithSAN(name), i+1)
		c.converge("m1", "m2", "m3")
	}
	c.decide()
}

func TestAFinishedRolloutLeavesNoSlotForANewLeaderToFind(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.rollOut("a.example")
	clear(c.o.Reports)
	c.edit(func(s *Spec) { s.CertSANs = []string{"b.example"} })
	c.decide()
	want(t, "the masters changed before any has reported", c.mastersWithSAN("b.example"), 0)
}

func TestALostMemberDoesNotWaitForAReservedSeat(t *testing.T) {
	c := installed(t, testSpec(5, 0))
	c.commit(Change{SetSeat: &SetSeat{HostID: "m5", Seat: c.s.Seats["m5"].Vacated()}})
	c.decide()
	c.converge("m5")
	c.hear("m2", Report{Stamp: c.s.Plans["m2"].Stamp, EtcdLost: true})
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

func TestSilenceRemovesNoMember(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m3")
	c.wait(replacementWindow)
	want(t, "the silent master's seat", c.s.Seats["m3"].Status, SeatVoter)
}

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
