package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestALearnerThatHasLostItsDataNeedsOnlyTheVotersQuorum(t *testing.T) {
	c := installed(t, testSpec(4, 0))
	c.commit(fsm.SetEtcdMember{HostID: "m4", Member: fsm.EtcdMember{Status: fsm.MemberLearner, MemberID: 4}})
	c.loseEtcdData("m3")
	c.loseEtcdData("m4")
	c.decide()
	want(t, "the learner's seat", c.s.EtcdMembers["m4"].Status, fsm.MemberLeaving)
}
