package plan

import (
	"slices"
	"testing"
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
	want(t, "its phase by the leader", c.s.Outlook().Summarize(c.o).Hosts[2].Phase, PhaseUnknown)
	want(t, "its phase without a leader", HostStatusFrom(c.s.Spec.Hosts[2], Report{}).Phase, PhaseUnknown)
}
