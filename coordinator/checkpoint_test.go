package coordinator

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// stoppedCluster gives masters that were installed and then stopped, and what they had all applied.
func stoppedCluster(t *testing.T, n int, root plan.DataRoot) ([]*testHost, contents) {
	t.Helper()
	masters := bootstrap(t, n)
	spec := installSpec(masters...)
	spec.DataRoot = root
	commitSpec(t, spec, masters...)
	leader, _ := leaderAndFollowers(t, masters)
	must(
		t,
		leader.commit(fsm.RecordEtcd{ClusterID: 99, MemberIDs: map[string]uint64{leader.entry.ID: 7}}, attachments{}),
	)
	// With the API open a leader would dial etcd, so only the checkpoint that a test needs gets that.
	for _, m := range masters {
		eventually(t, "each has the plans of a recorded etcd", func() bool {
			s := m.machine.state()
			return s.EtcdClusterID == 99 && len(planner.NewDesired(s).Decide(planner.Observed{}).Changes) == 0
		})
	}
	for _, m := range masters {
		m.stop()
	}
	return masters, leader.machine.current()
}

func TestAMasterThatRestartsWithoutQuorumIsBackedUp(t *testing.T) {
	t.Parallel()
	root := plan.DataRoot(t.TempDir())
	path := filepath.Join(root.Etcd(), "member", "snap", "db")
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Close())
	masters, before := stoppedCluster(t, 3, root)
	survivor := masters[0]
	kept, err := loadCheckpoint(survivor.dir)
	must(t, err)
	kept.State.APIOpen = true
	must(t, saveCheckpoint(survivor.dir, kept))
	survivor.start(t)

	if _, err := survivor.Backup(t.Context(), io.Discard, &api.BackupRequest{}); err == nil {
		t.Error("an archive that was to be complete was taken without etcd")
	}
	var archive bytes.Buffer
	gaps, err := survivor.Backup(t.Context(), &archive, &api.BackupRequest{WithoutQuorum: true})
	must(t, err)
	got, err := backup.Read(&archive, nil, io.Discard)
	must(t, err)
	if !reflect.DeepEqual(got.Keys, *before.Kubernetes) || !got.State.Spec.Same(before.State.Spec) {
		t.Error("the archive has other keys, or another spec")
	}
	if got.Agents.Key != "" {
		t.Error("the archive has the key of the agents' CA, which no restore needs")
	}
	if len(gaps) != 2 || !slices.Equal(gaps, got.Gaps) {
		t.Errorf("the operator is told %q, and the archive says %q", gaps, got.Gaps)
	}
}

func TestAWorkerKeepsNoCheckpoint(t *testing.T) {
	t.Parallel()
	masters, _ := stoppedCluster(t, 1, "")
	dir := masters[0].dir
	if info, err := os.Stat(checkpointPath(dir)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the checkpoint holds the keys, and is %v (%v)", info, err)
	}
	must(t, Forget(dir))
	if left, _ := os.ReadDir(filepath.Dir(dir)); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
}

func TestALogThatEveryMasterHasLostIsRebuilt(t *testing.T) {
	t.Parallel()
	masters, before := stoppedCluster(t, 3, "")
	source := masters[0]
	if err := RebuildLog(source.dir, source.entry); err == nil {
		t.Fatal("a whole log was rebuilt")
	}
	for _, m := range masters {
		must(t, os.RemoveAll(m.dir))
		m.start(t)
		if !m.LogEmpty() {
			t.Errorf("%s does not say that its log is empty", m.entry.NodeName)
		}
	}
	source.stop()
	must(t, RebuildLog(source.dir, source.entry))
	source.start(t)
	source.leadAlone(t)
	eventually(t, "all vote again", func() bool {
		for _, m := range masters {
			source.leaderTerm.Load().hear(m.entry.ID, plan.Report{LogGeneration: m.Generation()})
		}
		group := source.raftMembers()
		return group[masters[1].entry.ID] && group[masters[2].entry.ID]
	})
	after := masters[2].machine.current()
	if !reflect.DeepEqual(after.Kubernetes, before.Kubernetes) || !reflect.DeepEqual(after.BootstrapSecrets, before.BootstrapSecrets) {
		t.Error("the cluster has other keys")
	}
	if s := after.State; s.Stamp.Epoch != 2 || s.EtcdClusterID != 99 || !reflect.DeepEqual(s.EtcdMembers, before.State.EtcdMembers) ||
		!s.Spec.Same(before.State.Spec) {
		t.Errorf("the state is at %+v, with the seats %+v", s.Stamp, s.EtcdMembers)
	}
}

func TestTheOnlyMasterStartsOnADamagedLogAndIsRecovered(t *testing.T) {
	t.Parallel()
	masters, before := stoppedCluster(t, 1, "")
	m := masters[0]
	must(t, os.WriteFile(filepath.Join(m.dir, "raft.db"), make([]byte, 64<<10), 0o600))
	m.start(t)
	m.stop()
	must(t, TryRecover(m.dir, m.entry))
	must(t, Recover(m.dir, m.entry, nil))
	m.start(t)
	m.leadAlone(t)
	must(t, m.commit(fsm.SetPaused(true), attachments{}))
	if after := m.machine.current(); after.State.Stamp.Epoch != 2 || !reflect.DeepEqual(after.Kubernetes, before.Kubernetes) {
		t.Errorf("it is at %+v, or has other keys", after.State.Stamp)
	}

	// The recovery's snapshot is now all that is left of the log, and lacks the pause.
	m.stop()
	must(t, os.Remove(filepath.Join(m.dir, "raft.db")))
	m.start(t)
	if !m.LogEmpty() || !m.lastKnown().State.Paused {
		t.Error("it would lead from an old snapshot")
	}
}
