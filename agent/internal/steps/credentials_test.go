package steps

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
)

func TestWhichCertificatesAreUsable(t *testing.T) {
	const year = 365 * 24 * time.Hour
	cluster, err := pki.NewKubernetes()
	must(t, err)
	key := pki.NewKeyPair()
	oneYear, err := cluster.IssueNode("node", key.Public)
	must(t, err)
	endsWithCA, err := cluster.CA.IssueAgent("cluster", "agent", key.Public)
	must(t, err)
	foreign, err := cluster.Etcd.IssueAgent("cluster", "agent", key.Public)
	must(t, err)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	must(t, os.WriteFile(ca, []byte(cluster.CA.Cert), 0o600))

	signer, err := tls.X509KeyPair([]byte(cluster.CA.Cert), []byte(cluster.CA.Key))
	must(t, err)
	startingIn := func(wait time.Duration) string {
		leaf, err := pki.ParseCertificate(oneYear)
		must(t, err)
		leaf.NotBefore, leaf.NotAfter = time.Now().Add(wait), time.Now().Add(wait+year)
		der, err := x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, leaf.PublicKey, signer.PrivateKey)
		must(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}

	for _, c := range []struct {
		name, cert, key, ca string
		margin              time.Duration
		want                bool
	}{
		{"new", oneYear, key.Private, ca, renewalMargin, true},
		{"one file for both, as the kubelet's", oneYear + key.Private, oneYear + key.Private, ca, renewalMargin, true},
		{"inside the margin", oneYear, key.Private, ca, 2 * year, false},
		{"inside the margin, but no other would last longer", endsWithCA, key.Private, ca, 20 * year, true},
		{"from a clock that is a minute ahead", startingIn(time.Minute), key.Private, ca, renewalMargin, true},
		{"from a clock that had jumped", startingIn(2 * year), key.Private, ca, renewalMargin, false},
		{"another key", oneYear, cluster.ServiceAccount.Private, ca, 0, false},
		{"another authority", foreign, key.Private, ca, 0, false},
		{"no authority", oneYear, key.Private, ca + ".missing", 0, false},
		{"cut short", oneYear[:len(oneYear)/2], key.Private, ca, 0, false},
		{"missing", "", "", ca, 0, false},
	} {
		if got := judge([]byte(c.cert), []byte(c.key), c.ca, c.margin) == current; got != c.want {
			t.Errorf("%s: usable is %t", c.name, got)
		}
	}
}
