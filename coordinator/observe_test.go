package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// deafKubelets is a fleet whose kubelets have no serving certificate.
type deafKubelets struct{ *fleet }

func (deafKubelets) ReachKubelet(context.Context, string) error {
	return errors.New("tls: internal error")
}

func TestTheLeaderFindsAKubeletThatTheAPIServerCannotReach(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, 0)
	f.kubernetes = func() (kubernetesView, error) { return deafKubelets{f}, nil }
	f.install(t)
	eventually(t, "the status gives the API server's error", func() bool {
		worker := f.view(t).Hosts[1]
		return !worker.Ready && strings.Contains(worker.Error, "tls: internal error")
	})
}

func TestTheLeaderRecordsAFullDiskOnceForItsHost(t *testing.T) {
	t.Parallel()
	master, worker := bootstrap(t, 1)[0], newHost(t, plan.Worker)
	commitSpec(t, stagedSpec(master, worker), master)
	path := filepath.Join(t.TempDir(), "history")
	leader := &leaderTerm{
		Coordinator: &Coordinator{machine: master.machine, config: Config{HostHistory: history.New(path, slog.Default())}},
		reports:     map[string]planner.ReceivedReport{}, fullDisks: map[string]time.Time{},
	}
	for _, full := range []string{"", plan.AgentDir, plan.AgentDir, "", plan.AgentDir} {
		leader.hear(worker.entry.ID, plan.Report{FullDisk: full})
	}
	entries, err := history.Read(path)
	if err != nil || len(entries) != 1 {
		t.Fatalf("the history has %d entries: %v", len(entries), err)
	}
	if e := entries[0].Event; e.Kind != plan.EventFailure || e.Host != worker.entry.Address || !strings.Contains(e.Text, plan.AgentDir) {
		t.Errorf("got %+v", e)
	}
}
