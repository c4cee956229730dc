package mesh

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/sealer-seed/sealer/internal/pki"
)

// identity is this agent's certificate, and the CAs that it trusts. It is replaced whole when the agents' CA is rotated.
type identity struct {
	cert tls.Certificate
	pool *x509.CertPool
	// caKeys has the public keys of the CAs.
	caKeys map[string]bool
}

func newIdentity(c Config) (*identity, error) {
	cert, err := tls.X509KeyPair([]byte(c.Cert), []byte(c.Key))
	if err != nil {
		return nil, fmt.Errorf("load the agent's certificate: %w", err)
	}
	pool, err := pki.Pool(c.CACert)
	if err != nil {
		return nil, err
	}
	id := &identity{cert: cert, pool: pool, caKeys: map[string]bool{}}
	for _, text := range pki.Certificates(c.CACert) {
		ca, err := pki.ParseCertificate(text)
		if err != nil {
			return nil, fmt.Errorf("read the agents' CA: %w", err)
		}
		id.caKeys[string(ca.RawSubjectPublicKeyInfo)] = true
	}
	return id, nil
}

// stillTrusts ends a connection that has outlived the CA which it was made under.
func (id *identity) stillTrusts(state tls.ConnectionState) bool {
	for _, chain := range state.VerifiedChains {
		for _, issuer := range chain[1:] {
			if id.caKeys[string(issuer.RawSubjectPublicKeyInfo)] {
				return true
			}
		}
	}
	return false
}

// SetCredentials takes the certificate and the CAs of c, and hangs up, so that the next calls show the new certificate.
func (m *Mesh) SetCredentials(c Config) error {
	id, err := newIdentity(c)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.identity.Store(id)
	for _, conn := range m.conns {
		_ = conn.Close() // fails only when already closed
	}
	clear(m.conns)
	return nil
}

// checkServer keeps whoever has only a CA's key, as from a master's old disk, from passing for a member and being given the next keys.
func checkServer(peer pki.Member, state tls.ConnectionState) error {
	if !peer.Owns(state.PeerCertificates[0]) {
		return fmt.Errorf("the certificate of agent %s is not for that agent's key", peer.ID)
	}
	return checkFormat(state)
}

// current has a server take the credentials of the moment for each handshake.
func (m *Mesh) current(config func(*identity) *tls.Config) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config(m.identity.Load()), nil },
	}
}
