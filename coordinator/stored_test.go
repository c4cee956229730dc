package coordinator

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// The files in testdata are what clusters have on disk. Never regenerate them: a new format gets new files.
func golden(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return data
}

// fromLogs replays stored logs, of which no entry may be refused.
func fromLogs(t *testing.T, names ...string) *machine {
	t.Helper()
	m := newMachine()
	for _, name := range names {
		for line := range bytes.Lines(golden(t, name)) {
			if refusal := m.Apply(&raft.Log{Data: line}); refusal != nil {
				t.Fatalf("%.80s: %v", line, refusal)
			}
		}
	}
	return m
}

func fromSnapshot(t *testing.T, name string) *machine {
	t.Helper()
	m := newMachine()
	must(t, m.Restore(io.NopCloser(bytes.NewReader(golden(t, name)))))
	return m
}

func TestFormat1StaysReadable(t *testing.T) {
	replayed, restored := fromLogs(t, "format1-log.jsonl"), fromSnapshot(t, "format1-snapshot.json")
	got := restored.current()
	if log := api.Encode(replayed.current()); !bytes.Equal(log, api.Encode(got)) {
		t.Errorf("the log no longer amounts to the snapshot, but to %s", log)
	}
	s := got.State
	if s.Stamp != (plan.Stamp{ClusterID: "c1", Epoch: 1, Generation: 1, Revision: 2}) || s.EtcdClusterID != 1<<63+1 || !s.APIOpen ||
		!s.Paused ||
		s.EtcdMembers["m1"].MemberID != 7 ||
		s.Repairs["w1"].Level != 2 ||
		s.Plans["w1"].Host.NodeName != "node-1" ||
		got.BootstrapSecrets.CA.Key != "agent key" ||
		got.Kubernetes.Etcd.Key != "etcd key" {
		t.Errorf("the snapshot reads as %s", api.Encode(got))
	}
}

func TestStoredEventsStayReadable(t *testing.T) {
	replayed, restored := fromLogs(t, "format1-log.jsonl", "format1-event-log.jsonl"), fromSnapshot(t, "format1-event-snapshot.json")
	for _, m := range []*machine{replayed, restored} {
		got := fmt.Sprint(m.current().History)
		if got != "[{2026-01-02 03:04:05 +0000 UTC operator 192.0.2.11 ada@laptop paused the cluster [one two] }]" {
			t.Errorf("the history reads as %s", got)
		}
	}
}

// The directory is a real master's, after many edits, with a snapshot added at the end of its log.
func TestAStoredRaftDirectoryOpens(t *testing.T) {
	files, err := zip.OpenReader("testdata/format1-raft.zip")
	must(t, err)
	defer files.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	store, snapshots, err := openLog(dir)
	must(t, err)
	defer store.Close()
	kept, err := snapshots.List()
	must(t, err)
	_, snapshot, err := snapshots.Open(kept[0].ID)
	must(t, err)
	defer snapshot.Close()

	replayed, restored := newMachine(), newMachine()
	must(t, restored.Restore(snapshot))
	for index := range kept[0].Index {
		var log raft.Log
		must(t, store.GetLog(index+1, &log))
		if log.Type == raft.LogCommand {
			replayed.Apply(&log)
		}
	}
	if log := api.Encode(replayed.current()); !bytes.Equal(log, api.Encode(restored.current())) {
		t.Errorf("the log no longer amounts to the snapshot, but to %s", log)
	}
	if s := restored.state(); len(s.EtcdVoters()) != 3 || !s.Spec.Kubernetes.EncryptSecrets || len(s.Addons["CoreDNS"].Objects) == 0 {
		t.Errorf("the snapshot reads as %s", api.Encode(s))
	}
}

func TestAStoredCheckpointOpens(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "raft")
	must(t, os.WriteFile(checkpointPath(dir), golden(t, "format1-checkpoint.json"), 0o600))
	kept, err := loadCheckpoint(dir)
	must(t, err)
	if kept.index != 12 || !bytes.Equal(api.Encode(kept), api.Encode(fromSnapshot(t, "format1-snapshot.json").current())) {
		t.Errorf("at index %d it reads as %s", kept.index, api.Encode(kept))
	}
}
