package pki

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
)

// NewID makes a random identifier, such as a cluster's.
func NewID() string {
	id := make([]byte, 12)
	_, _ = rand.Read(id) // documented never to fail
	return hex.EncodeToString(id)
}

// NewAgentCA makes the CA under which a cluster's agents know each other.
func NewAgentCA(clusterID string) (CA, error) {
	return newCA("sealer agents "+clusterID, 100*year)
}

// IssueAgent signs a certificate that names only the cluster and the agent. What
// the agent may do is in the member list, so its role can change without a new one.
func (a CA) IssueAgent(clusterID, agentID, publicKey string) (string, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: agentID, Organization: []string{clusterID}},
		DNSNames:    []string{agentID},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, publicKey)
}
