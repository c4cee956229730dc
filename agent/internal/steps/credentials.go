package steps

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	caCertPath = plan.PKIDir + "/ca.crt"
	// renewalMargin is how long before its end a certificate is replaced.
	renewalMargin = 60 * 24 * time.Hour
)

// credential is a certificate for this node. A client's has a kubeconfig that points at it.
type credential struct {
	purpose          api.CredentialRequest_Purpose
	path, kubeconfig string
	readBy           string
	renewAt          time.Duration
	renewNow         bool
}

// ensureCredential makes the key here, so only its public half travels.
func (j job) ensureCredential(ctx context.Context, c credential) error {
	pem, _ := j.Host.ReadFile(c.path)
	if found := judge(pem, pem, j.Host.Path(caCertPath), c.renewAt); c.renewNow || found != current || j.isRefused(c, pem) {
		// The renewal goes on to the end of the step, which restarts whatever reads the certificate.
		if found == outOfDate {
			j.Host.Permit = j.permits.Renewal
		}
		key := pki.NewKeyPair()
		cert, err := j.requestCertificate(ctx, c.purpose, key.Public)
		if err != nil {
			return err
		}
		// The kubelet rotates by moving a link, and refuses to replace a plain file.
		target := strings.TrimSuffix(c.path, ".pem") + "-issued.pem"
		if err := j.Host.Write(host.File{Path: target, Mode: 0o600, ReadBy: c.readBy}, cert+key.Private); err != nil {
			return err
		}
		if err := j.Host.Link(c.path, target); err != nil {
			return err
		}
	}
	if c.kubeconfig == "" {
		return nil
	}
	cluster := &clientcmdapi.Cluster{Server: "https://" + plan.APIProxy().String(), CertificateAuthority: caCertPath}
	// A client reads its CAs once, and starts afresh when its kubeconfig changes.
	if bundle := j.plan.TrustedCAs(); bundle != "" {
		cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", []byte(bundle)
	}
	return j.writeKubeconfig(
		host.File{Path: c.kubeconfig, Mode: 0o600, ReadBy: c.readBy},
		cluster,
		&clientcmdapi.AuthInfo{ClientCertificate: c.path, ClientKey: c.path},
	)
}

func (j job) writeKubeconfig(file host.File, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const name = "default"
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return j.Host.Write(file, string(config))
}

// validity is what a certificate is good for.
type validity int

const (
	current validity = iota
	// outOfDate ends within the margin, or was issued while the clock was ahead.
	outOfDate
	// broken is missing, does not fit its key, or is not from the CA that signs now, which is the first in its file.
	broken
)

// clockSkew is how far another host's clock may be ahead when it issues a certificate.
const clockSkew = 10 * time.Minute

func judge(cert, key []byte, caPath string, margin time.Duration) validity {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return broken
	}
	ca, err := readCertificate(caPath)
	if err != nil || pair.Leaf.CheckSignatureFrom(ca) != nil {
		return broken
	}
	leaf, now := pair.Leaf, time.Now()
	// Outside the CA's own life this host's clock is wrong, or a new certificate would be no better.
	if now.Before(ca.NotBefore) || now.After(ca.NotAfter) {
		return current
	}
	nearItsEnd := leaf.NotAfter.Sub(now) <= margin && leaf.NotAfter.Before(ca.NotAfter)
	if nearItsEnd || leaf.NotBefore.Sub(now) > clockSkew {
		return outOfDate
	}
	return current
}

// permitIssue asks to replace a certificate that is not current, or whose renewal the operator has asked for.
func (j job) permitIssue(what string, found validity) error {
	switch found {
	case outOfDate:
		return j.permits.Renewal("issue "+what, "a certificate is near its end or not valid yet")
	case broken:
		return j.permits.Change("issue "+what, "a certificate is missing or wrong")
	}
	return j.permits.Change("issue "+what, "the operator has asked")
}

func readCertificate(path string) (*x509.Certificate, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return pki.ParseCertificate(string(text))
}

// Certificates lists this host's certificates for Kubernetes, by their paths.
func Certificates(root host.Root) (found []api.Certificate) {
	note := func(path string, text []byte) {
		if cert, err := pki.ParseCertificate(string(text)); err == nil {
			found = append(found, api.Certificate{Name: path, Expires: cert.NotAfter})
		}
	}
	own := []string{kubeletCertificate, plan.KubeletServingCertificate, podNetworkCertificate}
	for _, pattern := range append([]string{plan.PKIDir + "/*.crt", plan.PKIDir + "/etcd/*.crt"}, own...) {
		for _, path := range root.Glob(pattern) {
			text, _ := root.ReadFile(path)
			note(path, text)
		}
	}
	for _, path := range lists.Map(kubeconfigs, kubeconfigPath) {
		if config, err := clientcmd.BuildConfigFromFlags("", root.Path(path)); err == nil {
			note(path, config.CertData)
		}
	}
	return found
}
