package coordinator

import (
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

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

func TestADeferredManifestRestsUntilItsChartIsUp(t *testing.T) {
	leader, task := &leaderTerm{attempts: map[string]attempt{}}, planner.Task{Kind: plan.ApplyAddon, Deferral: "chart"}
	leader.begin(task)
	leader.settle(task, nil, slog.New(slog.DiscardHandler))
	leader.keepAttemptsOf([]planner.Task{task})
	if rest := time.Until(leader.attempts[task.String()].retryAt); rest <= pollWhileSettling {
		t.Errorf("it rests for %s", rest)
	}
	task.Deferral = ""
	leader.keepAttemptsOf([]planner.Task{task})
	if !leader.begin(task) {
		t.Error("it rests on, with the chart up")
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

func TestTheLeaderHandsOverAndIsThenRemovedFromRaft(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 3)
	commitSpec(t, stagedSpec(masters...), masters...)
	old, followers := leaderAndFollowers(t, masters)
	heir := followers[0]
	run := func(on *testHost, kind plan.TaskKind, subject *testHost) {
		must(t, on.leaderTerm.Load().runTask(t.Context(), on.machine.state(), planner.Task{Kind: kind, Host: subject.entry}))
	}
	run(old, plan.HandOver, heir)
	eventually(t, "the heir leads", func() bool { return heir.leaderTerm.Load() != nil })
	run(heir, plan.RemoveRaftMember, old)
	if members := heir.raftMembers(); len(members) != 2 || members[old.entry.ID] {
		t.Errorf("the members are %v", members)
	}
}

func TestABackupThatWasNotTakenLetsNoUpgradeBegin(t *testing.T) {
	t.Parallel()
	master := bootstrap(t, 1)[0]
	spec := stagedSpec(master)
	spec.Backup = plan.Backup{Dir: t.TempDir(), Retention: 1}
	commitSpec(t, spec, master)
	leader, task := master.leaderTerm.Load(), planner.Task{Kind: plan.BackUp, Digest: "the new image"}
	// This master has no etcd to take a snapshot of.
	leader.try(t.Context(), leader.State(), task, time.Minute)
	if files, _ := os.ReadDir(spec.Backup.Dir); len(files) > 0 || leader.State().Done[plan.BackUp] != "" {
		t.Errorf("it left %v, and the state has %q", files, leader.State().Done)
	}
}
