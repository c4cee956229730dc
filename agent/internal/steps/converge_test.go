package steps

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/internal/golden"
	"github.com/sealer-seed/sealer/plan"
)

func forEachScenario(t *testing.T, test func(*testing.T, scenario, *node)) {
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				n := s.start(t)
				n.restartAgent()
				test(t, s, n)
			})
		})
	}
}

func TestEveryStepIsInAScenario(t *testing.T) {
	seen := map[plan.StepKind]bool{}
	synctest.Test(t, func(t *testing.T) {
		for _, s := range scenarios {
			for _, step := range s.start(t).plan.Steps {
				seen[step.Kind] = true
			}
		}
	})
	for kind := range definitions {
		if !seen[kind] {
			t.Errorf("no scenario has %s", kind)
		}
	}
}

func TestAPlanConvergesAndThenChangesNothing(t *testing.T) {
	forEachScenario(t, func(t *testing.T, s scenario, n *node) {
		s.check(n.converge())
		if outdated := n.Outdated(); len(outdated) > 0 {
			t.Errorf("services have not read %v", outdated)
		}
		n.restartAgent()
		before := n.journal()
		must(t, n.pass(n.plan.Steps...))
		if len(n.Changes)+len(n.asked) > 0 || !reflect.DeepEqual(before, n.journal()) {
			t.Errorf("a second pass asked for %q and did %q; the journal: %s", n.asked, n.Changes, cmp.Diff(before, n.journal()))
		}
	})
}

func TestAPausedHostIsNotChanged(t *testing.T) {
	forEachScenario(t, func(t *testing.T, _ scenario, n *node) {
		paused := errors.New("this host is paused")
		// Any step may be the first that finds its host paused.
		for _, step := range n.plan.Steps {
			p := n.clone()
			p.plan.Paused, p.refusal, p.renewals = true, paused, paused
			if err := p.try(step); len(p.Changes) > 0 || (err != nil && !errors.Is(err, paused)) {
				t.Errorf("%s did %q, and gave %v", step.Kind, p.Changes, err)
			}
			p.Discard()
			must(t, n.try(step))
		}
	})
}

func TestAStepThatIsKilledAnywhereEndsTheSame(t *testing.T) {
	forEachScenario(t, func(t *testing.T, _ scenario, n *node) {
		for i, step := range n.plan.Steps {
			before := n.clone()
			n.Changes = nil
			must(t, n.try(step))
			want := n.describe()
			for instant := i % killEvery; instant < 2*len(n.Changes); instant += killEvery {
				k := before.clone()
				if !k.Kill(instant+1, func() { _ = k.try(step) }) {
					t.Fatalf("%s made fewer changes this time: %q", step.Kind, k.Changes)
				}
				when := fmt.Sprintf("killed in %s after %q", step.Kind, k.Changes[max(0, len(k.Changes)-1):])
				k.restartAgent()
				// Killed as it starts to join, a member cannot prove that it never had data, so the leader replaces it.
				mayHaveLostData := k.journal().EtcdJoining && !k.Exists(etcdDatabase)
				err := k.try(n.plan.Steps[:i+1]...)
				if mayHaveLostData != errors.Is(err, runner.ErrEtcdLost) || (err != nil && !mayHaveLostData) {
					t.Fatalf("%s: %v", when, err)
				}
				if got := k.describe(); err == nil && (got != want || !slices.Equal(k.Outdated(), n.Outdated())) {
					t.Fatalf("%s: services have not read %v; the machine: %s", when, k.Outdated(), cmp.Diff(want, got))
				}
				k.Discard()
			}
			before.Discard()
		}
	})
}

func TestTheJournalUndoesAnInstall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, name := range []string{"m1", "w1"} {
			n := installed(t, name)
			everySetting(&n.spec)
			n.Disks = []string{"/var/lib"}
			n.replan(false)
			n.converge()
			must(t, errors.Join(n.agent.Host.SetAliases(nil), teardown.RemoveOwned(n.agent.Host)))
			n.Delete(plan.AgentDir)
			n.Delete(plan.AgentBinary)
			if diff := cmp.Diff(filesOf(hosttest.New(t, name)), filesOf(n.Machine)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	})
}

// filesOf leaves out the kernel's settings, which last until a reboot.
func filesOf(m *hosttest.Machine) map[string]string {
	files := map[string]string{}
	m.Walk(func(path string, _ fs.FileMode) {
		if !strings.HasPrefix(path, "/proc") && !strings.HasPrefix(path, "/sys") {
			files[path] = m.Text(path)
		}
	})
	return files
}

// A change in these files may restart containerd, the kubelet or the control plane of every cluster.
func TestWhatAnInstallWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		golden.Check(t, "testdata/worker.txt", installed(t, "w1").describe())
		n := installed(t, "m1")
		everySetting(&n.spec)
		n.Disks = []string{"/var/lib/etcd"}
		n.replan(false)
		golden.Check(t, "testdata/master-with-every-setting.txt", n.converge().describe())
	})
}
