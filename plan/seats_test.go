package plan

import "testing"

func TestALearnerThatHasLostItsDataNeedsOnlyTheVotersQuorum(t *testing.T) {
	c := installed(t, testSpec(4, 0))
	c.commit(Change{SetSeat: &SetSeat{HostID: "m4", Seat: Seat{Status: SeatLearner, MemberID: 4}}})
	c.loseEtcdData("m3")
	c.loseEtcdData("m4")
	c.decide()
	want(t, "the learner's seat", c.s.Seats["m4"].Status, SeatLeaving)
}
