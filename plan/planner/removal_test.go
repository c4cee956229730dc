package planner

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestTheLeaderLeavesInOrder(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	c.edit(func(s *plan.Spec) { s.Hosts[0].Removal = plan.Removed })
	want(t, "the departure", c.run(), "hand-over m2, drain-node m1, detach-etcd-member m1, remove-raft-member m1, delete-node m1")
	input, _ := plan.InputOf[plan.APIProxyInput](c.s.Plans["w1"], plan.ServeAPIProxy)
	want(t, "the hosts and the API servers", fmt.Sprint(len(c.s.Spec.Hosts), input.Masters), "3 [192.0.2.2 192.0.2.3]")
}

func TestASoundMasterStaysWhileAnotherIsDown(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m2")
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Demoted })
	want(t, "what happens", c.run(), "")
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.o.Nodes["m2"] = Node{}
	want(
		t,
		"with the dead one removed",
		c.run(),
		"cordon-node m2, detach-etcd-member m2, remove-raft-member m2, drain-node m3, delete-node m2, detach-etcd-member m3, remove-raft-member m3",
	)
}

func TestAMasterThatDiesWhileItIsDemotedCanBeRemoved(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Demoted })
	c.run("remove-raft-member m3")
	delete(c.o.Reports, "m3")
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	want(t, "what happens", c.run(), "remove-raft-member m3, delete-node m3")
}

func TestAMasterThatHasStoppedLeavesBeforeALaterOneJoins(t *testing.T) {
	for masters, twoCopiesStay := range map[int]bool{3: false, 5: true} {
		c := installed(t, testSpec(masters, 0))
		c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
		stop := c.s.Advance("m2", fsm.Detaching)
		stop.Slot.WasServing = true
		c.commit(stop)
		c.commit(fsm.SetEtcdMember{HostID: "m3", Member: c.s.EtcdMembers["m3"].Vacated()})
		c.decide()
		for _, h := range c.s.Spec.Hosts {
			c.converge(h.ID)
		}
		detaches := slices.ContainsFunc(c.decide(), func(task Task) bool { return task.Kind == plan.DetachEtcdMember })
		want(t, fmt.Sprint("whether it leaves ", masters, " masters"), detaches, twoCopiesStay)
	}
}

func TestALearnerForgetsAMemberThatLeaves(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	hosts := c.s.Spec.Hosts
	c.commit(
		fsm.SetEtcdMember{
			HostID: "m3",
			Member: fsm.EtcdMember{Status: fsm.MemberLearner, InitialCluster: plan.InitialCluster(hosts)},
		},
	)
	c.commit(c.s.Advance("m2", fsm.Detached))
	want(t, "its list", c.s.EtcdMembers["m3"].InitialCluster, plan.InitialCluster([]plan.Host{hosts[0], hosts[2]}))
}
