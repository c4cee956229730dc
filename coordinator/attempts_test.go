package coordinator

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

func TestApplyingAndDeletingExcludeEachOther(t *testing.T) {
	apply, remove := planner.Task{Kind: plan.ApplyAddon, Addon: planner.Addon{Name: "a"}}, planner.Task{Kind: plan.DeleteOrphans}
	for _, tasks := range [][2]planner.Task{{apply, remove}, {remove, apply}} {
		leader := &leaderTerm{attempts: map[string]attempt{}}
		if !leader.begin(tasks[0]) || leader.begin(tasks[1]) {
			t.Errorf("%s began beside %s", tasks[1], tasks[0])
		}
		leader.settle(tasks[0], nil, slog.New(slog.DiscardHandler))
		if !leader.begin(tasks[1]) {
			t.Errorf("%s did not begin after %s", tasks[1], tasks[0])
		}
	}
}

func TestTheLeaderKeepsWhatATaskWaitsFor(t *testing.T) {
	leader, task := &leaderTerm{attempts: map[string]attempt{}}, planner.Task{Kind: plan.AwaitAddon, Addon: planner.Addon{Name: "app"}}
	leader.begin(task)
	leader.settle(task, fmt.Errorf("%w: no image", kube.ErrNotYet), slog.New(slog.DiscardHandler))
	if got := leader.tasksLack()["await-addon app"]; got != "no image" {
		t.Errorf("it waits for %q", got)
	}
}
