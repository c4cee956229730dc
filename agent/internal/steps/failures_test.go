package steps

import (
	"errors"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func TestAComponentThatCrashesOnNewSettingsFailsAtOnceWithItsLog(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		everySetting(&n.spec)
		n.replan(false)
		n.Put("/var/log/pods/kube-system_kube-scheduler-m1_1/kube-scheduler/0.log", "unknown flag")
		for crashing, log := range map[string]string{units.Kubelet.Name: "the log of kubelet.service", plan.SchedulerPod: "unknown flag"} {
			c := n.clone()
			c.Crashing = crashing
			if err := c.wantError(log); !errors.Is(err, host.ErrCrashes) || errors.As(err, new(runner.Waiting)) {
				n.t.Errorf("%s: got %v", crashing, err)
			}
		}
	})
}

func TestAPodThatRefusesAnonymousProbesFailsAtOnce(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Refusing = "https://192.0.2.1:6443/livez"
		if err := n.wantError("kube-apiserver fails its own probe"); errors.As(err, new(runner.Waiting)) {
			n.t.Errorf("it waits: %v", err)
		}
	})
}

func TestTheKubeletIsRestartedOnceForAnAPIServerInBackOff(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Crashing, n.NoQuorum = plan.APIServerPod, true
		time.Sleep(time.Minute)
		_ = n.wantError("await-api")
		n.wantChanges("restart")
		n.NoQuorum = false
		_ = n.pass(*n.step(plan.AwaitAPI))
		n.wantChanges("restart", units.Kubelet.Name)
	})
}

func TestPodsThatCannotTalkKeepANewHostFromReady(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		// An installed host rides out a failure that has no known cause.
		n.PodTrafficError = podprobe.ErrNoAnswer
		n.converge()
		n.Block = &firewall.Block{Problem: "FORWARD rejects it", Remedy: "delete that rule"}
		_ = n.wantError("FORWARD rejects it; delete that rule")

		fresh := newNode(n.t, "w1")
		fresh.PodTrafficError = podprobe.ErrNoAnswer
		fresh.replan(false)
		_ = fresh.wantError("allow UDP port 8472")
	})
}

func TestAProgramThatIsNotOursIsNeverOverwritten(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		fresh := newNode(n.t, "m1")
		fresh.replan(true)
		fresh.Put(plan.BinDir+"/kubectl", "theirs")
		fresh.Put(plan.BinDir+"/kubelet", "theirs")
		_ = fresh.wantError("kubelet is in the way")
		fresh.Delete(plan.BinDir + "/kubelet")
		fresh.converge().wantFile(plan.BinDir+"/kubectl", "theirs")
	})
}
