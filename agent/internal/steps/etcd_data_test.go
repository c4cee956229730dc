package steps

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

const (
	memberDir = "/var/lib/etcd/member"
	markPath  = memberDir + "/" + etcdMarkName
)

func (n *node) etcdIntact() bool { return n.agent.LocalEtcd(n.plan).Intact(n.t.Context()) }

func TestAMemberThatIsOnlyDownKeepsItsData(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Crashing = plan.EtcdPod
		must(n.t, n.pass(*n.step(plan.WriteControlPlane)))
		if !n.etcdIntact() || len(n.Changes) > 0 {
			n.t.Errorf("intact is %t, after %q", n.etcdIntact(), n.Changes)
		}
	})
}

func TestAMarkOfFormat1GetsItsMembersNumber(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		must(n.t, record.Save(n.Path(markPath), n.plan.Stamp.ClusterID))
		if mark, _, _ := record.Load[string](n.converge().Path(markPath)); mark != "ours/0" {
			n.t.Errorf("the mark is %q", mark)
		}
	})
}

func TestLostEtcdDataIsReportedAndNeverMadeAnew(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		for name, lose := range map[string]func(*node){
			"gone":                 func(l *node) { l.Delete(memberDir) },
			"without its log":      func(l *node) { l.Delete(memberDir + "/wal") },
			"without its database": func(l *node) { l.Delete(etcdDatabase) },
			"gone while the plan still founds etcd": func(l *node) {
				l.replan(true)
				l.Delete(memberDir)
			},
			"made anew by an etcd that cannot rejoin": func(l *node) {
				l.Delete(markPath)
				l.NoQuorum = true
			},
			"in place of a later member's, as when a disk comes back": func(l *node) {
				l.planMember(1)
				l.NoQuorum = true
				l.note(func(e *journal.Entries) { e.EtcdIncarnation = 1 })
			},
			"damaged, as its log says": func(l *node) {
				l.Crashing = plan.EtcdPod
				l.Put("/var/log/pods/kube-system_etcd-m1_1/etcd/0.log", "walpb: crc mismatch")
			},
		} {
			l := n.clone()
			l.plan.Steps = slices.Clone(l.plan.Steps)
			l.planMember(0)
			lose(l)
			if err := l.try(l.plan.Steps...); !errors.Is(err, runner.ErrEtcdLost) || l.etcdIntact() || len(l.Changes) > 0 {
				n.t.Errorf("%s: got %v after %q, and intact is %t", name, err, l.Changes, l.etcdIntact())
			}
		}
	})
}

func TestADiskFromBeforeTheMemberJoinedIsALoss(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.planMember(1)
		if err := n.wantError("member number 1"); !errors.Is(err, runner.ErrEtcdLost) {
			n.t.Errorf("got %v", err)
		}
	})
}

func TestDataRestoredByHandIsTakenOnceItWorks(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Delete(markPath)
		if !n.converge().etcdIntact() {
			n.t.Error("it is not marked")
		}
	})
}

func TestAJoinThatFailsLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "m1")
		n.replan(false)
		n.NoQuorum = true
		_ = n.wantError("discovery failed")
		n.NoQuorum = false
		n.converge().wantFile(etcdDatabase, hosttest.JoinedData)
	})
}

func TestAnotherClustersEtcdDataIsNotUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "m1")
		n.Put(etcdDatabase, "theirs")
		n.replan(true)
		if err := n.try(n.plan.Steps...); !errors.Is(err, host.ErrNotOurs) || n.Exists(markPath) {
			t.Errorf("got %v", err)
		}
		n.wantFile(etcdDatabase, "theirs")
	})
}

func TestRecoveryCopiesTheDataBeforeItChangesIt(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.NoQuorum = true
		member := n.agent.LocalEtcd(n.plan)
		must(n.t, member.MakeSole(n.t.Context(), func() error {
			n.wantAside(hosttest.BootstrappedData)
			n.wantChanges("run")
			return nil
		}))
		n.wantChanges("raise the revision of", memberDir)
		n.wantChanges("restart", units.Kubelet.Name)
		n.wantChanges("etcd:", "remove the other members")
		if !member.Healthy(n.t.Context()) || !n.etcdIntact() {
			n.t.Error("the member does not serve")
		}
	})
}

func TestAMasterThatIsNotInstalledYetStandsDownForARecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "m1")
		must(t, n.agent.LocalEtcd(plan.Plan{}).SetAside(t.Context()))
	})
}

func TestAMemberWithoutDataIsNotMadeTheSoleOne(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Delete(etcdDatabase)
		if err := n.agent.LocalEtcd(n.plan).MakeSole(n.t.Context(), nil); err == nil || len(n.Changes) > 0 {
			n.t.Errorf("got %v after %q", err, n.Changes)
		}
	})
}
