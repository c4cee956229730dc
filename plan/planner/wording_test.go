package planner

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestTheReviewSaysWhatEachLostProtectionMeans(t *testing.T) {
	before := testSpec(1, 0)
	before.Kubernetes.EncryptSecrets, before.Backup.Recipients = true, []string{"age1a"}
	review, err := ReviewSpec(before, testSpec(1, 0), nil)
	want(t, "the error", err, nil)
	for _, line := range []string{
		"turn encryptSecrets off, and store every Secret in the clear",
		"drop backup.recipients, and write backups with every key and Secret in the clear",
	} {
		want(t, "whether it has "+line, slices.Contains(review.Cluster, line), true)
	}
}

func TestAnInstalledMasterThatIsNotHeardIsNotShownInPreflight(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m3")
	want(t, "its phase by the leader", NewDesired(c.s).Summarize(c.o).Hosts[2].Phase, plan.PhaseUnknown)
	want(t, "its phase without a leader", plan.HostStatusFrom(c.s.Spec.Hosts[2], plan.Report{}).Phase, plan.PhaseUnknown)
}
