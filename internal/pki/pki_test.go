package pki

import (
	"crypto/tls"
	"crypto/x509"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func verify(cert string, ca CA, options x509.VerifyOptions) error {
	options.Roots = must(Pool(ca.Cert))
	_, err := must(ParseCertificate(cert)).Verify(options)
	return err
}

var (
	asClient = x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	asServer = x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
)

func TestIDsAreDistinctDNSLabels(t *testing.T) {
	if a, b := NewID(), NewID(); a == b || !regexp.MustCompile(`^[a-z0-9]{24}$`).MatchString(a) {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestAgentCertificate(t *testing.T) {
	ca, key := must(NewAgentCA("cluster")), NewKeyPair()
	text := must(ca.IssueAgent("cluster", "agent", key.Public))
	if _, err := tls.X509KeyPair([]byte(text), []byte(key.Private)); err != nil {
		t.Fatal(err)
	}
	cert := must(ParseCertificate(text))
	if cert.Subject.String() != "CN=agent,O=cluster" || len(cert.IPAddresses) > 0 || cert.IsCA {
		t.Errorf("subject %s, addresses %v, CA %v; want only the agent and its cluster", cert.Subject, cert.IPAddresses, cert.IsCA)
	}
	if end := must(ParseCertificate(ca.Cert)).NotAfter; !cert.NotAfter.Equal(end) {
		t.Errorf("ends %s, and its authority %s", cert.NotAfter, end)
	}
	for name, c := range map[string]struct {
		ca      CA
		options x509.VerifyOptions
		valid   bool
	}{
		"as a client":                    {ca, asClient, true},
		"as a server under its ID":       {ca, x509.VerifyOptions{DNSName: "agent"}, true},
		"on a clock that is behind":      {ca, x509.VerifyOptions{CurrentTime: time.Now().Add(-23 * time.Hour)}, true},
		"under another ID":               {ca, x509.VerifyOptions{DNSName: "other"}, false},
		"under a namesake of its signer": {must(NewAgentCA("cluster")), asClient, false},
	} {
		if err := verify(text, c.ca, c.options); (err == nil) != c.valid {
			t.Errorf("%s: got %v, want valid = %v", name, err, c.valid)
		}
	}
}

func TestNodeCertificate(t *testing.T) {
	k := must(NewKubernetes())
	text := must(k.IssueNode("web1", NewKeyPair().Public, plan.PodNetworkGroup))
	cert := must(ParseCertificate(text))
	groups := slices.Sorted(slices.Values(cert.Subject.Organization))
	if cert.Subject.CommonName != "system:node:web1" || !slices.Equal(groups, []string{plan.PodNetworkGroup, "system:nodes"}) {
		t.Errorf("subject %s", cert.Subject)
	}
	if days := cert.NotAfter.Sub(cert.NotBefore).Hours() / 24; days < 365 || days > 367 {
		t.Errorf("lasts %.0f days, want a year", days)
	}
	if err := verify(text, k.CA, asClient); err != nil {
		t.Error(err)
	}
	if verify(text, k.CA, asServer) == nil || verify(text, k.Etcd, asClient) == nil || verify(text, k.FrontProxy, asClient) == nil {
		t.Error("a node's certificate also serves as a server's, at etcd or at the front proxy")
	}
}

func TestAHostJoinsYearsLaterOrWithItsClockBehind(t *testing.T) {
	agents, k, key := must(NewAgentCA("cluster")), must(NewKubernetes()), NewKeyPair()
	behind, later := time.Now().Add(-23*time.Hour), time.Now().AddDate(9, 0, 0)
	for _, ca := range []CA{agents, k.CA, k.Etcd, k.FrontProxy} {
		if cert := must(ParseCertificate(ca.Cert)); cert.NotBefore.After(behind) || cert.NotAfter.Before(later) {
			t.Errorf("%s is valid only from %s to %s", cert.Subject, cert.NotBefore, cert.NotAfter)
		}
	}
	options := asClient
	options.CurrentTime = behind
	if err := verify(must(k.IssueNode("web1", key.Public)), k.CA, options); err != nil {
		t.Errorf("a kubelet's new certificate, on a clock that is behind: %v", err)
	}
}

func TestCertificateNeverOutlivesItsCA(t *testing.T) {
	k := Kubernetes{CA: must(newCA("short", time.Hour))}
	cert := must(ParseCertificate(must(k.IssueNode("web1", NewKeyPair().Public))))
	if end := must(ParseCertificate(k.CA.Cert)).NotAfter; !cert.NotAfter.Equal(end) {
		t.Errorf("ends %s, and its authority %s", cert.NotAfter, end)
	}
}

func TestKubernetesFilesArePairedAsKubeadmExpects(t *testing.T) {
	files := must(must(NewKubernetes()).Files(nil))
	for base, name := range map[string]string{"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"} {
		pair, err := tls.X509KeyPair([]byte(files[base+".crt"]), []byte(files[base+".key"]))
		if err != nil || !pair.Leaf.IsCA || pair.Leaf.Subject.CommonName != name {
			t.Errorf("%s is not the authority %s: %v", base, name, err)
		}
	}
	if key := must(
		x509.ParseECPrivateKey(decode(files["sa.key"])),
	); !key.PublicKey.Equal(
		must(x509.ParsePKIXPublicKey(decode(files["sa.pub"]))),
	) {
		t.Error("sa.pub is not the public half of sa.key")
	}
}

func TestBadMaterialIsRefusedWithoutShowingIt(t *testing.T) {
	ca, key := must(NewAgentCA("c")), NewKeyPair()
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"no public key":          errorOf(ca.IssueAgent("c", "a", "")),
		"a private key":          errorOf(ca.IssueAgent("c", "a", key.Private)),
		"a mismatched authority": errorOf(CA{Cert: ca.Cert, Key: key.Private}.IssueAgent("c", "a", key.Public)),
		"a key for a pool":       errorOf(Pool(key.Private)),
		"a key to parse":         errorOf(ParseCertificate(key.Private)),
	} {
		if err == nil || strings.Contains(err.Error(), strings.Split(key.Private, "\n")[1]) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
