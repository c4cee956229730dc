package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"

	"github.com/sealer-seed/sealer/plan"
)

// AgentID is the ID of the agent that has this public key: the first 128 bits of the key's digest, in hex.
func AgentID(publicKey string) string {
	digest := sha256.Sum256(decode(publicKey))
	return hex.EncodeToString(digest[:16])
}

var derivedID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// IsDerivedID tells an ID that AgentID made from the shorter, random one of an agent of the first release.
func IsDerivedID(id string) bool { return derivedID.MatchString(id) }

// Owns reports whether a certificate names this agent, and is for its key. Any key serves a random ID until the spec pins one.
func (m Member) Owns(cert *x509.Certificate) bool {
	keyID := m.KeyID
	if IsDerivedID(m.ID) {
		keyID = m.ID
	}
	return cert.Subject.CommonName == m.ID && (keyID == "" || keyID == AgentID(encode("PUBLIC KEY", cert.RawSubjectPublicKeyInfo)))
}

// anyCA gives the verdict of the first CA in a bundle that passes a check, or else the last error.
func anyCA(bundle string, check func(*x509.Certificate) error) error {
	err := errors.New("the agents' CA is not PEM")
	for _, text := range Certificates(bundle) {
		var ca *x509.Certificate
		if ca, err = ParseCertificate(text); err == nil {
			err = check(ca)
		}
		if err == nil {
			break
		}
	}
	return err
}

// IsKeyOf reports whether a host's agent has this public key. A random ID has no key until the spec pins one.
func IsKeyOf(h plan.Host, publicKey string) bool {
	if IsDerivedID(h.ID) {
		return h.ID == AgentID(publicKey)
	}
	return h.KeyID == AgentID(publicKey)
}

// CertifiedKey gives the public key for which the agents' CA has issued this certificate to this agent.
func CertifiedKey(caCert, cert, agentID string) (string, error) {
	issued, err := ParseCertificate(cert)
	if err != nil {
		return "", fmt.Errorf("read the agent's certificate: %w", err)
	}
	if anyCA(caCert, issued.CheckSignatureFrom) != nil || issued.Subject.CommonName != agentID {
		return "", fmt.Errorf("this cluster has not issued that certificate to agent %s", agentID)
	}
	key, err := x509.MarshalPKIXPublicKey(issued.PublicKey)
	return encode("PUBLIC KEY", key), err
}
