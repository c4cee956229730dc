package steps

import (
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// The journal holds digests and texts of steps' inputs. Spelled another way, they would rerun kubeadm or restart every pod.
func TestTheJournalOfTheFirstReleaseCausesNoRestart(t *testing.T) {
	stored, _, err := record.Load[journal.Entries]("../../testdata/format1/journal.json")
	must(t, err)
	held, _, err := record.Load[plan.Plan]("../../testdata/format1/plan.json")
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		// This host runs the stored plan's steps, so its own journal must say what the stored one does.
		n := installed(t, "m1")
		// The sample is from a cluster whose plan had this field, which followed the configuration in the digest.
		kubelet, _ := held.Step(plan.StartKubelet)
		kubelet.Kubelet.Config += kubelet.Kubelet.Patch
		for _, kind := range []plan.StepKind{plan.WriteControlPlane, plan.StartKubelet, plan.RefreshPods} {
			step, _ := held.Step(kind)
			must(t, n.try(step))
		}
		own := n.journal()
		for name, output := range stored.Outputs {
			if own.Outputs[name].Input != output.Input {
				t.Errorf("the input of the %s has the digest %s, and was stored as %s", name, own.Outputs[name].Input, output.Input)
			}
		}
		if own.PodSettings != stored.PodSettings || own.APINames != stored.APINames {
			t.Errorf("got %q and %q, and stored are %q and %q", own.PodSettings, own.APINames, stored.PodSettings, stored.APINames)
		}
	})
}
