package coordinator

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAHeldLeaderAnswersButCommitsNothing(t *testing.T) {
	t.Parallel()
	m := bootstrap(t, 1)[0]
	commitSpec(t, stagedSpec(m), m)
	m.held.Store(true)
	m.stop()
	m.start(t)
	m.leadAlone(t)
	// After this entry, the planner has a plan to commit.
	must(t, m.raft.Apply([]byte(`{"format":1,"data":{"change":{"setPaused":true}}}`), time.Minute).Error())
	last := m.raft.LastIndex()

	_, err := m.Cluster().Pause(t.Context(), &api.PauseRequest{})
	wantCode(t, "resuming", err, codes.FailedPrecondition)
	wantCode(t, "a new spec", m.apply(t.Context(), installSpec(m), 1), codes.FailedPrecondition)
	if status := m.view(t); status.Waiting != "new plans" || m.raft.LastIndex() != last {
		t.Errorf("the log went from %d to %d, and the status is %+v", last, m.raft.LastIndex(), status)
	}
	m.held.Store(false)
	eventually(t, "it plans once it is let go", func() bool { return m.machine.state().Plans[m.entry.ID].Paused })
}

func TestVerifyLogReadsEverySnapshotAndEntry(t *testing.T) {
	files, err := zip.OpenReader("testdata/format1-raft.zip")
	must(t, err)
	defer files.Close()
	const unknown = `{"format":1,"data":{"later":true}}`
	for want, spoil := range map[string]func(*logStore, *raft.FileSnapshotStore){
		"entry 2 of the raft log": func(store *logStore, _ *raft.FileSnapshotStore) {
			must(t, store.StoreLog(&raft.Log{Index: 2, Data: []byte(unknown)}))
		},
		"snapshot 1-1-": func(_ *logStore, snapshots *raft.FileSnapshotStore) {
			_, network := raft.NewInmemTransport("")
			sink, err := snapshots.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, network)
			must(t, err)
			_, err = sink.Write([]byte(unknown))
			must(t, err)
			must(t, sink.Close())
		},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, files))
		must(t, VerifyLog(dir))
		store, snapshots, err := openLog(dir)
		must(t, err)
		spoil(store, snapshots)
		must(t, store.Close())
		if err := VerifyLog(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	workers := filepath.Join(t.TempDir(), "raft")
	must(t, VerifyLog(workers))
	if _, err := os.Stat(workers); err == nil {
		t.Errorf("a %s was given a raft log", plan.Worker)
	}
}
