package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func operatorsCA(edit func(*x509.Certificate)) CA {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ours"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(year),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	edit(template)
	return must(SelfSign(template))
}

func TestWhichCAsOfTheOperatorsAreTaken(t *testing.T) {
	for refusal, edit := range map[string]func(*x509.Certificate){
		"":                       func(*x509.Certificate) {},
		"is no CA's":             func(c *x509.Certificate) { c.IsCA = false },
		"90 days":                func(c *x509.Certificate) { c.NotAfter = time.Now().Add(time.Hour) },
		"not yet valid":          func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) },
		"not authorized":         func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} },
		"incompatible key usage": func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} },
	} {
		ca := operatorsCA(edit)
		_, err := OwnCA(ca.Cert, ca.Cert+ca.Key)
		if (err == nil) != (refusal == "") || (err != nil && !strings.Contains(err.Error(), refusal)) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
	ca, other := operatorsCA(func(*x509.Certificate) {}), NewKeyPair().Private
	for refusal, key := range map[string]string{
		"does not match": other, "no private key": "words", "passphrase": strings.ReplaceAll(other, "EC PRIV", "ENCRYPTED PRIV"),
	} {
		if _, err := OwnCA(ca.Cert, key); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestACAThatMaySignNoCAGivesNoBridge(t *testing.T) {
	old := operatorsCA(func(c *x509.Certificate) { c.MaxPathLenZero = true })
	if bridge := must(old.Bridge(must(NewKubernetes()).CA.Cert)); bridge != "" {
		t.Errorf("the bridge is %s", bridge)
	}
}

func TestARestoreAddsOnlyTheKeysOfTheBackupsSecrets(t *testing.T) {
	backup := must(NewKubernetes())
	if _, trust, err := backup.Restoring(nil, backup); trust != nil || err != nil {
		t.Errorf("a cluster that was never rotated gets %v, %v", trust, err)
	}
	if _, _, err := backup.Restoring(nil, must(NewKubernetes())); err == nil {
		t.Error("another key was taken under the same name")
	}
	cluster, trust := backup, plan.Trusted{}
	for _, key := range plan.ControlPlaneKeys {
		next, public, err := cluster.WithNew(key, nil)
		cluster, trust[key] = must(next, err), []string{public}
	}
	cluster = must(cluster.Under(trust)).Only(trust)
	restored, extended, err := cluster.Restoring(trust, backup)
	files := must(must(restored, err).Files(extended))
	if names := SecretsKeysIn(files[plan.EncryptSecrets]); !slices.Equal(names, []string{trust.Signer(plan.SecretsKey), firstSecretsKey}) {
		t.Errorf("the keys for Secrets are %v", names)
	}
	if len(cluster.Spare) > 0 || len(restored.Spare) != 1 || files["ca.crt"] != trust.Signer(plan.KubernetesCA) {
		t.Errorf("%d kinds of key outlived their retirement, and %d are back", len(cluster.Spare), len(restored.Spare))
	}
	if read := func(name string) string { return files[name] }; !FilesHold(extended, read) || FilesHold(trust, read) {
		t.Error("FilesHold does not tell the files of one trust from another's")
	}
}
