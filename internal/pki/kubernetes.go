package pki

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// Kubernetes is the key material that all masters share.
type Kubernetes struct {
	CA             CA      `json:"ca"`
	FrontProxy     CA      `json:"frontProxy"`
	Etcd           CA      `json:"etcd"`
	ServiceAccount KeyPair `json:"serviceAccount"`
	// SecretsKey encrypts Secrets in etcd, where the spec asks for that.
	SecretsKey []byte `json:"secretsKey,omitempty"`
}

// NewKubernetes makes the CAs of a new cluster, with kubeadm's names and lifetime.
func NewKubernetes() (Kubernetes, error) {
	k := Kubernetes{ServiceAccount: NewKeyPair(), SecretsKey: make([]byte, 32)}
	var errs [3]error
	k.CA, errs[0] = newCA("kubernetes", 10*year)
	k.FrontProxy, errs[1] = newCA("front-proxy-ca", 10*year)
	k.Etcd, errs[2] = newCA("etcd-ca", 10*year)
	_, _ = rand.Read(k.SecretsKey) // documented never to fail
	return k, errors.Join(errs[:]...)
}

// Files gives the material by its path below kubeadm's certificates directory.
func (k Kubernetes) Files() map[string]string {
	const encryption = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [{resources: [secrets], providers: [%s, %s]}]\n"
	plain, sealed := "{identity: {}}", fmt.Sprintf(
		"{secretbox: {keys: [{name: sealer-1, secret: %q}]}}",
		base64.StdEncoding.EncodeToString(k.SecretsKey),
	)
	return map[string]string{
		plan.DecryptSecrets: fmt.Sprintf(encryption, plain, sealed), plan.EncryptSecrets: fmt.Sprintf(encryption, sealed, plain),
		"ca.crt": k.CA.Cert, "ca.key": k.CA.Key,
		"front-proxy-ca.crt": k.FrontProxy.Cert, "front-proxy-ca.key": k.FrontProxy.Key,
		"etcd/ca.crt": k.Etcd.Cert, "etcd/ca.key": k.Etcd.Key,
		"sa.pub": k.ServiceAccount.Public, "sa.key": k.ServiceAccount.Private,
	}
}

// IssueNode signs a one-year client certificate for a node's own identity, which
// Kubernetes confines to that Node, with any further groups.
func (k Kubernetes) IssueNode(nodeName, publicKey string, groups ...string) (string, error) {
	return k.IssueUser("system:node:"+nodeName, append([]string{"system:nodes"}, groups...), year, publicKey)
}

// IssueUser signs a client certificate.
func (k Kubernetes) IssueUser(user string, groups []string, lifetime time.Duration, publicKey string) (string, error) {
	return k.CA.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		NotAfter:    time.Now().Add(lifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, publicKey)
}
