package steps

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func TestAContainerdThatIsNotOursGetsImagesUnderTheDigestsOfTheirIndexes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "w1")
		plain, err := n.store.Image(image.Digest(n.spec.Image.Digest))
		must(t, err)
		img, index := imagetest.WithIndex(t, n.store, plain)
		pinned := "docker.io/library/busybox@" + string(index)
		// As with the real ctr, a pull of the index itself fails.
		containers := img.Containers("arm64", plan.Worker)
		extra := containers[len(containers)-1]
		n.spec.Image, n.Registry["docker.io/library/busybox@"+string(extra.Manifest)] = img.Describe("mine:1"), string(extra.ID())
		n.Put(units.Containerd.Path(), "ExecStart=/usr/bin/containerd\n")
		n.Units[units.Containerd.Name], n.spec.Hosts[1].Facts.ForeignRuntime = hosttest.Unit{}, true
		n.note(func(e *journal.Entries) {
			e.Runtime = &journal.Runtime{Foreign: true, Ctr: "/usr/bin/ctr", CNIBinDir: "/usr/lib/cni", CNIConfDir: "/etc/cni/net.d"}
		})
		n.replan(false)
		n.converge().restartAgent()
		if n.Images[pinned] == "" || !n.journal().Images[pinned] {
			t.Errorf("containerd has %v, and delete would remove %v", n.Images, n.journal().Images)
		}
		n.converge().wantChanges("ctr")
	})
}

func TestAnImageThatARegistryServedInTheMirrorsPlaceStopsThePlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reference = "registry.k8s.io/kube-apiserver:v1.34.3"
		n := newNode(t, "m1")
		own := n.Registry[reference]
		n.Registry[reference] = string(image.DigestOf([]byte("another build")))
		n.replan(true)
		untilPulled := n.plan.Steps[:n.indexOf(plan.PullImages)+1]
		for range 2 {
			if err := n.try(untilPulled...); err == nil || !strings.Contains(err.Error(), reference+" is not the cluster image's") {
				t.Fatalf("got %v", err)
			}
		}
		n.Registry[reference] = own
		must(t, n.try(untilPulled...))
	})
}
