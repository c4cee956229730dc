package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"
)

// PodNetworkGroup is the Kubernetes group that may watch all Nodes to route between them.
const PodNetworkGroup = "sealer:pod-network"

// Kubernetes is the key material that all masters share.
type Kubernetes struct {
	CA             Authority `json:"ca"`
	FrontProxy     Authority `json:"frontProxy"`
	Etcd           Authority `json:"etcd"`
	ServiceAccount KeyPair   `json:"serviceAccount"`
}

// NewKubernetes makes the authorities of a new cluster, with kubeadm's names and lifetime.
func NewKubernetes() (Kubernetes, error) {
	var k Kubernetes
	var errs [4]error
	k.CA, errs[0] = newAuthority("kubernetes", 10*year)
	k.FrontProxy, errs[1] = newAuthority("front-proxy-ca", 10*year)
	k.Etcd, errs[2] = newAuthority("etcd-ca", 10*year)
	k.ServiceAccount, errs[3] = NewKeyPair()
	return k, errors.Join(errs[:]...)
}

// Files gives the material by its path below kubeadm's certificates directory.
func (k Kubernetes) Files() map[string]string {
	return map[string]string{
		"ca.crt": k.CA.Cert, "ca.key": k.CA.Key,
		"front-proxy-ca.crt": k.FrontProxy.Cert, "front-proxy-ca.key": k.FrontProxy.Key,
		"etcd/ca.crt": k.Etcd.Cert, "etcd/ca.key": k.Etcd.Key,
		"sa.pub": k.ServiceAccount.Public, "sa.key": k.ServiceAccount.Private,
	}
}

// IssueNode signs a one-year client certificate for a node's own identity, which
// Kubernetes confines to that Node, with any further groups.
func (k Kubernetes) IssueNode(nodeName, publicKey string, groups ...string) (string, error) {
	return k.CA.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:node:" + nodeName, Organization: append([]string{"system:nodes"}, groups...)},
		NotAfter:    time.Now().Add(year),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, publicKey)
}
