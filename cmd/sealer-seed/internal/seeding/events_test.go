package seeding

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestOnlyAMastersHistoryMaySpeakOfAnotherHost(t *testing.T) {
	for _, c := range []struct {
		role        plan.Role
		about, want string
	}{{plan.Master, "", "itself"}, {plan.Master, "another", "another"}, {plan.Worker, "another", "itself"}} {
		keeper := &target{}
		keeper.Name, keeper.Role = "itself", c.role
		if got := keeper.attribute(plan.Event{Host: c.about}).Host; got != c.want {
			t.Errorf("%+v: the event is about %q", c, got)
		}
	}
}
