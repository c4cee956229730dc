package planner

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

// The spec of a cluster of the first release gets encryptSecrets from the first apply of a later seed.
func TestSecretsAreWrittenAgainOnceEveryAPIServerEncrypts(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *plan.Spec) { s.Kubernetes.EncryptSecrets = true })
	want(t, "the story", c.run(), "m2, m3, m1, rewrite-secrets")
	for _, h := range c.s.Spec.Hosts {
		input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans[h.ID], plan.WriteControlPlane)
		want(t, "encrypting on "+h.ID, strings.Contains(input.Config, plan.PKIDir+"/"+plan.EncryptSecrets), true)
	}
}
