package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// etcdJob has its data in a temporary directory. It is permitted nothing, so it cannot change this machine.
func etcdJob(t *testing.T) job {
	t.Helper()
	j, err := journal.Open(filepath.Join(t.TempDir(), "journal.json"))
	must(t, err)
	machine := host.New(j)
	machine.Permit = func(act string) error { return errors.New("a test may not " + act) }
	return job{
		Performer: &Performer{Host: machine},
		plan:      plan.Plan{Stamp: plan.Stamp{ClusterID: "ours"}, DataRoot: plan.DataRoot(t.TempDir())},
		step:      plan.Step{Etcd: &plan.EtcdInput{}},
	}
}

// unanswered makes every probe of etcd fail before it dials.
func unanswered(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func writeEtcdFiles(t *testing.T, j job) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(j.etcdMemberDir(), "wal"), 0o700))
	must(t, os.WriteFile(filepath.Join(j.etcdMemberDir(), "wal", "0.wal"), []byte("log"), 0o600))
	must(t, os.MkdirAll(filepath.Join(j.etcdMemberDir(), "snap"), 0o700))
	must(t, os.WriteFile(filepath.Join(j.etcdMemberDir(), "snap", "db"), []byte("keys"), 0o600))
}

func jobWithData(t *testing.T) job {
	t.Helper()
	j := etcdJob(t)
	must(t, j.guardEtcdData(unanswered(t)))
	if j.Host.Journal.Read().EtcdHadData || host.Exists(j.etcdMemberDir()) {
		t.Fatal("a member that has never run counts as having data")
	}
	writeEtcdFiles(t, j)
	must(t, j.guardEtcdData(unanswered(t)))
	if j.Host.Journal.Read().EtcdHadData {
		t.Fatal("unfinished data counts as the member's")
	}
	must(t, j.markEtcdData(j.etcdMemberDir()))
	must(t, j.guardEtcdData(unanswered(t)))
	return j
}

func TestEtcdDataIsTrustedOnceMarked(t *testing.T) {
	j := jobWithData(t)
	if !j.Host.Journal.Read().EtcdHadData || !NewLocalEtcd(j.Host, j.plan).Intact(unanswered(t)) {
		t.Error("the first data was not recorded")
	}
	if err := j.guardEtcdData(unanswered(t)); err != nil {
		t.Errorf("a member that is only down gave %v", err)
	}
}

func TestAMarkOfFormat1GetsItsMembersNumber(t *testing.T) {
	j := jobWithData(t)
	must(t, record.Save(j.etcdMark(), j.plan.Stamp.ClusterID))
	must(t, j.guardEtcdData(unanswered(t)))
	if mark, _, _ := record.Load[string](j.etcdMark()); mark != "ours/0" {
		t.Errorf("the mark is %q", mark)
	}
}

func TestLostEtcdDataIsNoticed(t *testing.T) {
	wantLost := func(t *testing.T, j job, err error) {
		t.Helper()
		if !errors.Is(err, runner.ErrEtcdLost) || NewLocalEtcd(j.Host, j.plan).Intact(unanswered(t)) {
			t.Errorf("got %v, and intact is %t", err, NewLocalEtcd(j.Host, j.plan).Intact(unanswered(t)))
		}
	}
	t.Run("gone, and never founded again", func(t *testing.T) {
		j := jobWithData(t)
		must(t, os.RemoveAll(j.etcdMemberDir()))
		wantLost(t, j, j.guardEtcdData(unanswered(t)))
		wantLost(t, j, j.foundEtcd(unanswered(t)))
	})
	for _, part := range []string{"wal", "snap/db"} {
		t.Run("without "+part, func(t *testing.T) {
			j := jobWithData(t)
			must(t, os.RemoveAll(filepath.Join(j.etcdMemberDir(), part)))
			wantLost(t, j, j.guardEtcdData(unanswered(t)))
		})
	}
	t.Run("in the middle of its first run", func(t *testing.T) {
		j, cutShort := etcdJob(t), errors.New("cut short")
		must(t, j.guardEtcdData(unanswered(t)))
		// Neither a run that got nothing nor one whose files are still there has lost anything.
		for _, progress := range []func(){func() {}, func() { writeEtcdFiles(t, j) }} {
			if err := j.whileJoining(func() error { progress(); return cutShort }); !errors.Is(err, cutShort) {
				t.Fatalf("got %v", err)
			}
			must(t, j.guardEtcdData(unanswered(t)))
		}
		must(t, os.RemoveAll(j.etcdMemberDir()))
		wantLost(t, j, j.guardEtcdData(unanswered(t)))
	})
	t.Run("in place of a later member's, as when a disk comes back", func(t *testing.T) {
		j := jobWithData(t)
		j.step.Etcd.Incarnation = 1
		must(t, j.Host.Journal.Write(func(e *journal.Entries) { e.EtcdIncarnation = 1 }))
		wantLost(t, j, j.guardEtcdData(unanswered(t)))
	})
	t.Run("rolled back, with the journal, to before the member joined", func(t *testing.T) {
		j := jobWithData(t)
		j.step.Etcd.Incarnation = 1
		if err := j.guardEtcdData(unanswered(t)); !errors.Is(err, runner.ErrEtcdLost) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("made anew by a restarted etcd", func(t *testing.T) {
		j := jobWithData(t)
		must(t, errors.Join(os.RemoveAll(j.etcdMemberDir()), os.Mkdir(j.etcdMemberDir(), 0o700)))
		wantLost(t, j, j.guardEtcdData(unanswered(t)))
	})
}

func TestEtcdDataOfAnotherMemberIsNotUsed(t *testing.T) {
	t.Run("an earlier member's", func(t *testing.T) {
		j := jobWithData(t)
		j.step.Etcd.Incarnation = 1
		if err := j.guardEtcdData(unanswered(t)); err == nil || !strings.Contains(err.Error(), "member number 1") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("another cluster's", func(t *testing.T) {
		j := etcdJob(t)
		must(t, os.MkdirAll(j.etcdMemberDir(), 0o700))
		must(t, os.WriteFile(filepath.Join(j.etcdMemberDir(), "db"), []byte("theirs"), 0o600))
		if err := j.guardEtcdData(unanswered(t)); !errors.Is(err, host.ErrNotOurs) || host.Exists(j.etcdMark()) {
			t.Errorf("got %v", err)
		}
	})
}
