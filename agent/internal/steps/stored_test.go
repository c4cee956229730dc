package steps

import (
	"encoding/json"
	"os"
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
		n.plan.Steps = held.Steps
		// The sample is from a build whose plans had a patch, which followed the configuration in the digest. The first release set none.
		editInput(n, plan.StartKubelet, func(in *plan.KubeletInput) { in.Config += storedPatch(t) })
		for _, kind := range []plan.StepKind{plan.WriteControlPlane, plan.StartKubelet, plan.RefreshPods} {
			must(t, n.try(*n.step(kind)))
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

func storedPatch(t *testing.T) (patch string) {
	text, err := os.ReadFile("../../testdata/format1/plan.json")
	must(t, err)
	var stored struct {
		Data struct {
			Steps []struct{ Kubelet struct{ Patch string } }
		}
	}
	must(t, json.Unmarshal(text, &stored))
	for _, step := range stored.Data.Steps {
		patch += step.Kubelet.Patch
	}
	return patch
}
