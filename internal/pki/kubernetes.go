package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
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
	// SecretsKeyName is empty for the first key of most clusters.
	SecretsKeyName string `json:"secretsKeyName,omitempty"`
	// Spare has the versions of each key that do not sign: those that are to come in a rotation, and those that have yet to go.
	Spare map[plan.Key][]Version `json:"spare,omitempty"`
}

// NewKubernetes makes the CAs of a new cluster, with kubeadm's names and lifetime.
func NewKubernetes() (Kubernetes, error) {
	k := Kubernetes{ServiceAccount: NewKeyPair(), SecretsKey: NewSymmetricKey()}
	var errs [3]error
	k.CA, errs[0] = newCA(caNames[plan.KubernetesCA], 10*year)
	k.FrontProxy, errs[1] = newCA(caNames[plan.FrontProxyCA], 10*year)
	k.Etcd, errs[2] = newCA(caNames[plan.EtcdCA], 10*year)
	return k, errors.Join(errs[:]...)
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
