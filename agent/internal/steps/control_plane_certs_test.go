package steps

import (
	"errors"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func TestAFailedRenewalKeepsTheOldCertificates(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		const path = plan.PKIDir + "/apiserver.crt"
		before, old := n.describe(), n.Text(path)
		time.Sleep(360 * 24 * time.Hour)
		n.Failing = "kubeadm init phase certs all: write " + plan.PKIDir + "/etcd/peer.crt"
		_ = n.wantError("input/output error")
		n.wantFile(path, old)
		if n.describe() != before {
			n.t.Errorf("left %s", n.describe())
		}
	})
}

func TestAKilledRenewalEndsWithoutAutoRepair(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		time.Sleep(360 * 24 * time.Hour)
		n.refusal = errors.New("management.autoRepair is false")
		step := *n.step(plan.WriteControlPlane)
		for instant, killed := 1, true; killed; instant += 2 {
			k := n.clone()
			killed = k.Kill(instant, func() { _ = k.pass(step) })
			done := k.Changes
			k.restartAgent()
			if err := k.pass(step); err != nil {
				n.t.Fatalf("killed after %q: %v", done, err)
			}
			k.Discard()
		}
	})
}
