package coordinator

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/fsm"
)

func TestAControllersErrorIsAWarningForAsLongAsItLasts(t *testing.T) {
	t.Parallel()
	leader := bootstrap(t, 1)[0]
	commitSpec(t, stagedSpec(leader), leader)
	leader.stop()
	leader.controllers = []Controller{{Name: "test", Interval: time.Millisecond, Begin: func(l Leader) Reconcile {
		return func(context.Context) error {
			if l.State().Paused {
				return errors.New("it is paused")
			}
			return nil
		}
	}}}
	leader.start(t)
	leader.leadAlone(t)
	for _, paused := range []bool{true, false} {
		must(t, leader.commit(fsm.SetPaused(paused), attachments{}))
		eventually(
			t,
			"the status follows the controller",
			func() bool { return slices.Contains(leader.view(t).Warnings, "it is paused") == paused },
		)
	}
}
