package steps

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/pki"
)

const (
	caCertPath = plan.PKIDir + "/ca.crt"
	// renewalMargin is how long before its end a certificate is replaced.
	renewalMargin = 60 * 24 * time.Hour
)

// credential is a client certificate for this node, and a kubeconfig that points at it.
type credential struct {
	purpose          api.CredentialRequest_Purpose
	path, kubeconfig string
	readBy           string
	renewAt          time.Duration
	renewNow         bool
}

// keepCredential makes the key here, so only its public half travels.
func (j job) keepCredential(ctx context.Context, c credential) error {
	pem, _ := os.ReadFile(c.path)
	if c.renewNow || !usable(pem, pem, caCertPath, c.renewAt) {
		key, err := pki.NewKeyPair()
		if err != nil {
			return err
		}
		cert, err := j.Masters.Credential(ctx, c.purpose, key.Public)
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
	const name = "default"
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + plan.APIProxy().String(), CertificateAuthority: caCertPath}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificate: c.path, ClientKey: c.path}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: c.kubeconfig, Mode: 0o600, ReadBy: c.readBy}, string(config))
}

// usable reports whether a certificate fits its key, comes from the authority, and outlasts the margin.
func usable(cert, key []byte, authorityPath string, margin time.Duration) bool {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return false
	}
	authority, err := readCertificate(authorityPath)
	if err != nil || pair.Leaf.CheckSignatureFrom(authority) != nil {
		return false
	}
	// Near the authority's own end, a new certificate would be no better.
	return time.Until(pair.Leaf.NotAfter) > margin || !pair.Leaf.NotAfter.Before(authority.NotAfter)
}

func readCertificate(path string) (*x509.Certificate, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return pki.ParseCertificate(string(text))
}

// Certificates lists this host's certificates for Kubernetes, by their paths.
func Certificates() (found []api.Certificate) {
	note := func(path string, text []byte) {
		if cert, err := pki.ParseCertificate(string(text)); err == nil {
			found = append(found, api.Certificate{Name: path, Expires: cert.NotAfter})
		}
	}
	for _, pattern := range []string{plan.PKIDir + "/*.crt", plan.PKIDir + "/etcd/*.crt", kubeletCertificate, podNetworkCertificate} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			note(path, text)
		}
	}
	for _, name := range kubeconfigs {
		path := filepath.Join(plan.KubernetesDir, name+".conf")
		if config, err := clientcmd.BuildConfigFromFlags("", path); err == nil {
			note(path, config.CertData)
		}
	}
	return found
}
