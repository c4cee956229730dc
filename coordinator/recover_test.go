package coordinator

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestRecover(t *testing.T) {
	t.Parallel()
	masters, worker := bootstrap(t, 3), newHost(t, plan.Worker)
	commitSpec(t, installSpec(masters[0], masters[1], masters[2], worker), masters...)
	lost, followers := leaderAndFollowers(t, masters)
	survivor, rejoining := followers[0], followers[1]
	must(
		t,
		lost.commit(fsm.RecordEtcd{ClusterID: 99, MemberIDs: map[string]uint64{survivor.entry.ID: 7}}, attachments{}),
	)
	eventually(t, "the survivor knows etcd", func() bool { return survivor.machine.state().EtcdClusterID == 99 })
	before := survivor.machine.current()
	for _, m := range masters {
		m.stop()
	}

	must(t, SetLogAside(rejoining.dir))
	must(t, TryRecover(survivor.dir, survivor.entry))
	must(t, Recover(survivor.dir, survivor.entry, []string{rejoining.entry.ID}))
	for _, m := range followers {
		kept, _ := filepath.Glob(m.dir + "-aside-*/raft.db")
		if len(kept) != 1 {
			t.Fatalf("%s kept the old logs %q", m.entry.NodeName, kept)
		}
		if info, err := os.Stat(filepath.Dir(kept[0])); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the old log holds the keys, and its directory is %v (%v)", info, err)
		}
	}

	survivor.start(t)
	if group := survivor.raftMembers(); !maps.Equal(group, map[string]bool{survivor.entry.ID: true}) {
		t.Errorf("the group is %v", group)
	}
	survivor.leadAlone(t)
	eventually(
		t,
		"the worker has a plan of the new epoch",
		func() bool { return survivor.machine.state().Plans[worker.entry.ID].Stamp.Epoch == 2 },
	)
	after := survivor.machine.current()
	if !reflect.DeepEqual(after.Kubernetes, before.Kubernetes) || after.State.Stamp.ClusterID != before.State.Stamp.ClusterID ||
		after.State.EtcdClusterID != 99 {
		t.Error("the recovered cluster has another identity")
	}
	if _, listed := after.memberList().Member(lost.entry.ID); listed {
		t.Error("the lost master is still on the member list")
	}
	if kept, next := after.State.EtcdMembers[survivor.entry.ID], after.State.EtcdMembers[rejoining.entry.ID]; kept.Status != fsm.MemberVoter ||
		kept.MemberID != 7 ||
		next.Status != fsm.MemberReserved ||
		next.Incarnation != 1 {
		t.Errorf("the seats are %+v and %+v", kept, next)
	}

	rejoining.start(t)
	eventually(t, "the other master follows the new log", func() bool {
		// Its connection to the survivor may still be waiting to dial again, so the report is handed over directly.
		survivor.leaderTerm.Load().hear(rejoining.entry.ID, plan.Report{})
		return rejoining.machine.state().Stamp.Epoch == 2
	})
}

func TestRecoverRefusesAMasterThatNeverRanEtcd(t *testing.T) {
	t.Parallel()
	head := bootstrap(t, 1)[0]
	commitSpec(t, stagedSpec(head), head)
	before := head.machine.state().Stamp
	head.stop()
	if err := TryRecover(head.dir, head.entry); err == nil {
		t.Error("the trial passed")
	}
	if err := Recover(head.dir, head.entry, nil); err == nil || !strings.Contains(err.Error(), "never a voting member") {
		t.Fatalf("got %v", err)
	}
	head.start(t)
	head.leadAlone(t)
	if after := head.machine.state().Stamp; after != before {
		t.Errorf("the log went from %+v to %+v", before, after)
	}
}

func TestAPausedClusterIsNotRestored(t *testing.T) {
	t.Parallel()
	head := bootstrap(t, 1)[0]
	commitSpec(t, installSpec(head), head)
	must(t, head.commit(fsm.SetPaused(true), attachments{}))
	current := head.machine.current()
	_, err := head.Cluster().Apply(t.Context(), &api.ApplyRequest{
		SpecJson: api.Encode(current.State.Spec), SeenGeneration: 1,
		RestoreJson: api.Encode(current.State.RestoreFrom("sha256:1")), KubernetesJson: api.Encode(current.Kubernetes),
	})
	wantCode(t, "the restore", err, codes.FailedPrecondition)
	if member := head.machine.state().EtcdMembers[head.entry.ID]; member.Status != fsm.MemberVoter {
		t.Errorf("its seat is %+v", member)
	}
}
