package coordinator

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestSnapshotIsRestoredAndShipped(t *testing.T) {
	t.Parallel()
	head, later := found(t, 1)[0], newHost(t, plan.Master)
	commitSpec(t, installSpec(head), head)
	before := head.machine.current()

	settings := head.raft.ReloadableConfig()
	settings.TrailingLogs = 0
	must(t, head.raft.ReloadConfig(settings))
	must(t, head.raft.Snapshot().Error())
	if first, err := head.store.FirstIndex(); err != nil || first != 0 {
		t.Fatalf("the log still starts at %d (%v), so the snapshot is not needed", first, err)
	}
	head.stop()
	head.start(t)
	if !bytes.Equal(api.Encode(head.machine.current()), api.Encode(before)) {
		t.Fatal("the restored contents differ")
	}

	head.leadAlone(t)
	commitSpec(t, installSpec(head, later), head)
	later.enrolThrough(t, head)
	later.report(t, head, plan.Report{})
	eventually(t, "the later master catches up", func() bool { return later.Generation() == 2 })
	if shipped := later.machine.current(); !bytes.Equal(api.Encode(shipped.Kubernetes), api.Encode(before.Kubernetes)) || shipped.Charter.Authority != before.Charter.Authority {
		t.Error("the later master has other keys")
	}
	if votes, member := head.raftMembers()[later.entry.ID]; votes || !member {
		t.Errorf("before it says that it has caught up: member %t, votes %t", member, votes)
	}
	later.report(t, head, plan.Report{LogGeneration: later.Generation()})
	eventually(t, "the later master votes", func() bool { return later.raftMembers()[later.entry.ID] })
}

// The files in testdata are what clusters have on disk. Never regenerate them: a new format gets new files.
func golden(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return data
}

func TestFormat1StaysReadable(t *testing.T) {
	replayed, restored := newMachine(), newMachine()
	for line := range bytes.Lines(golden(t, "format1-log.jsonl")) {
		if refusal := replayed.Apply(&raft.Log{Data: line}); refusal != nil {
			t.Fatalf("%.80s: %v", line, refusal)
		}
	}
	must(t, restored.Restore(io.NopCloser(bytes.NewReader(golden(t, "format1-snapshot.json")))))
	got := restored.current()
	if log := api.Encode(replayed.current()); !bytes.Equal(log, api.Encode(got)) {
		t.Errorf("the log no longer amounts to the snapshot, but to %s", log)
	}
	s := got.State
	if s.Stamp != (plan.Stamp{ClusterID: "c1", Epoch: 1, Generation: 1, Revision: 2}) || s.EtcdClusterID != 1<<63+1 || !s.APIOpen || !s.Paused ||
		s.Seats["m1"].MemberID != 7 || s.Repairs["w1"].Rung != 2 || s.Plans["w1"].Host.NodeName != "node-1" ||
		got.Charter.Authority.Key != "agent key" || got.Kubernetes.Etcd.Key != "etcd key" {
		t.Errorf("the snapshot reads as %s", api.Encode(got))
	}
}

func TestStoredEventsStayReadable(t *testing.T) {
	replayed, restored := newMachine(), newMachine()
	for line := range bytes.Lines(append(golden(t, "format1-log.jsonl"), golden(t, "format1-event-log.jsonl")...)) {
		replayed.Apply(&raft.Log{Data: line})
	}
	must(t, restored.Restore(io.NopCloser(bytes.NewReader(golden(t, "format1-event-snapshot.json")))))
	for _, m := range []*machine{replayed, restored} {
		if got := fmt.Sprint(m.current().History); got != "[{2026-01-02 03:04:05 +0000 UTC operator 192.0.2.11 ada@laptop paused the cluster [one two]}]" {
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
		if must(t, store.GetLog(index+1, &log)); log.Type == raft.LogCommand {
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

func TestNewerFormatIsRefused(t *testing.T) {
	for _, c := range []struct{ name, record, want string }{
		{"a newer version", `{"format":2,"data":{}}`, "format 2"},
		{"an unknown field", `{"format":1,"data":{"novelty":true}}`, "novelty"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine()
			m.replace(contents{State: plan.State{Stamp: plan.Stamp{ClusterID: "kept"}}})
			if err := m.Restore(io.NopCloser(strings.NewReader(c.record))); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("as a snapshot it gave %v", err)
			}
			if m.state().Stamp.ClusterID != "kept" {
				t.Error("a refused snapshot replaced the state")
			}
			defer func() {
				if reason := fmt.Sprint(recover()); !strings.Contains(reason, "entry 9") || !strings.Contains(reason, c.want) {
					t.Errorf("as an entry it must stop the member, and gave %s", reason)
				}
			}()
			m.Apply(&raft.Log{Index: 9, Data: []byte(c.record)})
		})
	}
}
