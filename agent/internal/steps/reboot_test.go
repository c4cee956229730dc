package steps

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// toReboot is an installed host whose plan ends with an order for its present boot.
func toReboot(t *testing.T, name, command string) *node {
	n := installed(t, name)
	n.Put(hosttest.BootIDFile, "first\n")
	n.plan.Steps = append(n.plan.Steps, plan.Step{Kind: plan.Reboot, Input: plan.RebootInput{Chore: "c1", Boot: "first", Run: command}})
	return n
}

func toRestart(t *testing.T, component string) *node {
	n := installed(t, "m1")
	n.plan.Steps = append(n.plan.Steps, plan.Step{Kind: plan.RestartComponent, Input: plan.ComponentInput{Chore: "c1", Component: component}})
	return n
}

func withShutdownAndFlag(t *testing.T) *node {
	n := installed(t, "w1")
	n.spec.GracefulShutdown, n.spec.Reboot.WhenRequired = true, true
	n.replan(false)
	return n
}

var (
	aMasterReboots = scenario{
		"a master is patched and reboots",
		func(t *testing.T) *node { return toReboot(t, "m1", "patch") },
		func(n *node) {
			want := "run the command of --run, etcd: hand over the lead, systemctl reboot"
			if got := strings.Join(n.Changes, ", "); got != want {
				n.t.Errorf("did %s, want %s", got, want)
			}
		},
	}
	etcdRestarts = scenario{"etcd restarts", func(t *testing.T) *node { return toRestart(t, plan.EtcdPod) }, func(n *node) {
		n.wantChanges("etcd:", "hand over the lead")
		n.wantChanges("stop the pod", "kube-system/etcd-m1")
	}}
	theKubeletRestarts = scenario{"the kubelet restarts", func(t *testing.T) *node { return toRestart(t, "kubelet") }, func(n *node) {
		n.wantChanges("restart", units.Kubelet.Name)
	}}
	shutdownIsDelayed = scenario{"a worker gets a graceful shutdown", withShutdownAndFlag, func(n *node) {
		if n.Logind.Delay != 30 {
			n.t.Errorf("logind waits for %d s", n.Logind.Delay)
		}
	}}
)

func (n *node) bootReport() plan.Report {
	var report plan.Report
	n.agent.AddBootTo(&report, n.plan)
	return report
}

func TestAHostRebootsOnceThoughItForgetsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := toReboot(t, "w1", "").converge()
		n.wantChanges("systemctl", "reboot")
		n.Delete(journalPath)
		n.Delete(journalPath + ".copy")
		n.restartAgent()
		must(t, n.try(*n.step(plan.Reboot)))
		n.wantChanges("systemctl")
	})
}

func TestACommandThatFailsRunsOnceAndRebootsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := toReboot(t, "w1", "patch")
		n.Failing = "run "
		_ = n.wantError("so the host is not rebooted")
		n.wantChanges("run", commandName)
		n.Failing = ""
		n.restartAgent()
		_ = n.wantError("so the host is not rebooted")
		if len(n.Changes) > 0 {
			t.Errorf("did %q", n.Changes)
		}
	})
}

// Otherwise a command that itself reboots would do so for ever, or an unpatched host would count as done.
func TestABootBeforeTheCommandHasEndedHalts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := toReboot(t, "w1", "patch")
		n.Put(hosttest.BootIDFile, "second\n")
		_ = n.wantError("rebooted before")
		n.wantChanges("run")
	})
}

func TestAWithdrawnOrderLetsItsCommandFinishAndRebootsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := toReboot(t, "w1", "patch")
		ctx, withdraw := context.WithCancel(t.Context())
		n.agent.Host.Programs.Script = func(ctx context.Context, _, _, _ string, _ map[string]string) error {
			withdraw()
			if !n.bootReport().Boot.Busy {
				t.Error("the host does not report that it is busy")
			}
			return ctx.Err()
		}
		j, order := job{Executor: n.agent, plan: n.plan}, n.step(plan.Reboot).Input.(plan.RebootInput)
		for range 2 {
			_ = j.reboot(ctx, order)
		}
		if done := n.journal().Chore; done.ID != "c1" || done.Failure != "" || len(n.Changes) > 0 || n.bootReport().Boot.Busy {
			t.Errorf("the command ended as %+v; the host did %q, and reports %+v", done, n.Changes, n.bootReport().Boot)
		}
	})
}

func TestEtcdHasTheLastWordOnAMaster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, n := range []*node{toReboot(t, "m1", ""), toRestart(t, plan.EtcdPod)} {
			n.OtherVoterDown = true
			_ = n.wantError("etcd cannot spare this master")
			if len(n.Changes) > 0 {
				t.Errorf("did %q", n.Changes)
			}
		}
	})
}

func TestTheRebootFlags(t *testing.T) {
	const required = "Core libraries or services have been updated since boot-up:\n  * kernel\n\nReboot is required to fully utilize these updates.\n"
	failed := errors.New("exit status 1")
	for name, c := range map[string]struct {
		files, said string
		err         error
		want, warns bool
	}{
		"Debian without a flag": {files: "/usr/bin/apt-get"},
		"Debian with one":       {files: "/usr/bin/apt-get " + debianRebootFlag, want: true},
		"yum-utils says yes":    {files: "/usr/bin/needs-restarting", said: required, err: failed, want: true},
		"dnf says yes":          {files: "/usr/bin/dnf", said: required, err: failed, want: true},
		"dnf says no":           {files: "/usr/bin/dnf", said: "Reboot should not be necessary.\n"},
		"dnf lacks the plugin":  {files: "/usr/bin/dnf", err: failed, warns: true},
		"nothing can be asked":  {warns: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			n, asked := newNode(t, "w1"), 0
			n.plan.Steps = []plan.Step{{Kind: plan.CheckRebootFlag}}
			for file := range strings.FieldsSeq(c.files) {
				n.Put(file, "")
			}
			n.agent.Host.Programs.Run = func(context.Context, string, ...string) (string, error) {
				asked++
				return c.said, c.err
			}
			report := n.converge().converge().bootReport()
			if report.Boot.RebootRequired != c.want || (len(report.Conditions) > 0) != c.warns || asked > 1 {
				t.Errorf("%s: after %d questions it reports %+v and %v", name, asked, report.Boot, report.Conditions)
			}
		})
	}
}

func TestLogindsDelay(t *testing.T) {
	for name, c := range map[string]struct {
		logind        hosttest.Logind
		writes, warns bool
	}{
		"is raised":                       {writes: true},
		"stays if it is longer":           {logind: hosttest.Logind{Delay: 120}},
		"is no use without the lock":      {logind: hosttest.Logind{Unlocked: true}, writes: true, warns: true},
		"holds nothing up without logind": {logind: hosttest.Logind{Absent: true}, warns: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := withShutdownAndFlag(t)
			n.Logind = c.logind
			n.converge()
			time.Sleep(lockTime)
			warning := n.converge().bootReport().Conditions[string(plan.DelayShutdown)]
			if n.Exists(logindDelayFile) != c.writes || (warning != "") != c.warns {
				t.Errorf("%s: the file holds %q, and the warning is %q", name, n.Text(logindDelayFile), warning)
			}
		})
	}
}

// systemd stops units in the reverse of this order, and the kubelet needs both until it has ended.
func TestTheKubeletStopsBeforeContainerdAndTheAPIProxy(t *testing.T) {
	if !strings.Contains(units.Node.Content, "\nBefore="+units.Kubelet.Name) ||
		!strings.Contains(units.Kubelet.Content, "\nAfter=network-online.target "+units.Containerd.Name) {
		t.Error("the units are not in that order")
	}
}

func TestALogindThatKeepsItsDelayFailsNoHostWithoutAutoRepair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := withShutdownAndFlag(t)
		n.Put("/etc/systemd/logind.conf.d/zzz-site.conf", "[Login]\nInhibitDelayMaxSec=5\n")
		n.converge()
		n.restartAgent()
		n.Changes, n.refusal = nil, errors.New("management.autoRepair is false")
		must(t, n.try(*n.step(plan.DelayShutdown)))
		if len(n.Changes) > 0 {
			t.Errorf("did %q", n.Changes)
		}
	})
}

func TestNeedrestartLeavesTheAgentAloneDuringACommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, suspended := toReboot(t, "w1", "patch"), false
		n.agent.Host.Programs.Script = func(_ context.Context, _, _, _ string, env map[string]string) error {
			suspended = env["NEEDRESTART_SUSPEND"] != ""
			return nil
		}
		n.converge()
		if !suspended {
			t.Error("needrestart is not suspended")
		}
	})
}
