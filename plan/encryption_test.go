package plan

import (
	"strings"
	"testing"
)

// The spec of a cluster of the first release gets encryptSecrets from the first apply of a later seed.
func TestSecretsAreWrittenAgainOnceEveryAPIServerEncrypts(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *Spec) { s.Kubernetes.EncryptSecrets = true })
	want(t, "the story", c.run(), "m2, m3, m1, rewrite-secrets")
	for _, h := range c.s.Spec.Hosts {
		step, _ := c.s.Plans[h.ID].Step(WriteControlPlane)
		want(t, "encrypting on "+h.ID, strings.Contains(step.Kubeadm.Config, PKIDir+"/"+EncryptSecrets), true)
	}
}
