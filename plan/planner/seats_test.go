package planner

import (
	"testing"

	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestALearnerThatHasLostItsDataNeedsOnlyTheVotersQuorum(t *testing.T) {
	c := installed(t, testSpec(4, 0))
	c.commit(fsm.Change{SetSeat: &fsm.SetSeat{HostID: "m4", Seat: fsm.Seat{Status: fsm.SeatLearner, MemberID: 4}}})
	c.loseEtcdData("m3")
	c.loseEtcdData("m4")
	c.decide()
	want(t, "the learner's seat", c.s.Seats["m4"].Status, fsm.SeatLeaving)
}
