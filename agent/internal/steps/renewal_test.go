package steps

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func TestEveryCertificateIsRenewedWithoutAutoRepair(t *testing.T) {
	for _, name := range []string{"m1", "w1"} {
		t.Run(name, func(t *testing.T) {
			bubble(t, name, func(n *node) {
				time.Sleep(360 * 24 * time.Hour)
				n.refusal = errors.New("management.autoRepair is false")
				must(n.t, n.try(n.plan.Steps...))
				for _, cert := range Certificates(n.Root) {
					if time.Until(cert.Expires) < renewalMargin {
						n.t.Errorf("%s expires on %s", cert.Name, cert.Expires)
					}
				}
			})
		})
	}
}

func TestMastersThatWereFoundedTogetherRenewApart(t *testing.T) {
	t.Parallel()
	var firstRenewals []time.Duration
	for _, id := range []string{"m1", "m2"} {
		synctest.Test(t, func(t *testing.T) {
			n, founded := installed(t, "m1"), time.Now()
			n.plan.Host.ID = id
			time.Sleep(365*24*time.Hour - renewalMargin - 26*time.Hour)
			for len(n.asked) == 0 {
				time.Sleep(time.Hour)
				must(t, n.try(*n.step(plan.WriteControlPlane)))
			}
			firstRenewals = append(firstRenewals, time.Since(founded))
		})
	}
	if len(slices.Compact(firstRenewals)) != 2 {
		t.Errorf("both renew after %s", firstRenewals[0])
	}
}
