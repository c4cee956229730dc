// Package pki makes keys and certificates, for the agents and for Kubernetes.
// Keys are ECDSA P-256, and everything is passed as PEM.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

const (
	year = 365 * 24 * time.Hour
	// backdate keeps a new certificate valid on a host whose clock is behind.
	backdate = 24 * time.Hour
)

// KeyPair is a private key and its public half.
type KeyPair struct {
	Private string `json:"private"`
	Public  string `json:"public"`
}

// NewKeyPair makes a key.
func NewKeyPair() KeyPair {
	_, pair := newKey()
	return pair
}

func newKey() (*ecdsa.PrivateKey, KeyPair) {
	// These fail only for another curve: the system's randomness never does.
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	private, _ := x509.MarshalECPrivateKey(key)
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	return key, KeyPair{Private: encode("EC PRIVATE KEY", private), Public: encode("PUBLIC KEY", public)}
}

// CA is a certificate authority.
type CA struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

func newCA(name string, lifetime time.Duration) (CA, error) {
	return SelfSign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	})
}

// SelfSign makes a key, and a certificate for it that is its own authority.
func SelfSign(template *x509.Certificate) (CA, error) {
	key, pair := newKey()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return CA{}, fmt.Errorf("make the CA %s: %w", template.Subject.CommonName, err)
	}
	return CA{Cert: encode("CERTIFICATE", der), Key: pair.Private}, nil
}

func (a CA) load() (*x509.Certificate, crypto.Signer, error) {
	pair, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
	if err != nil {
		return nil, nil, fmt.Errorf("load the certificate authority: %w", err)
	}
	return pair.Leaf, pair.PrivateKey.(crypto.Signer), nil // X509KeyPair takes only keys that sign
}

// issue signs a certificate that ends with the CA, or earlier if the template says so.
func (a CA) issue(template *x509.Certificate, publicKey string) (string, error) {
	ca, signer, err := a.load()
	if err != nil {
		return "", err
	}
	public, err := x509.ParsePKIXPublicKey(decode(publicKey))
	if err != nil {
		return "", fmt.Errorf("read the public key: %w", err)
	}
	template.NotBefore = time.Now().Add(-backdate)
	if template.NotAfter.IsZero() || template.NotAfter.After(ca.NotAfter) {
		template.NotAfter = ca.NotAfter
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, ca, public, signer)
	if err != nil {
		return "", fmt.Errorf("issue a certificate for %s: %w", template.Subject.CommonName, err)
	}
	return encode("CERTIFICATE", der), nil
}

// ParseCertificate reads the certificate that a PEM text starts with.
func ParseCertificate(text string) (*x509.Certificate, error) {
	return x509.ParseCertificate(decode(text))
}

// Pool returns a pool that trusts only the CAs of a bundle.
func Pool(caCert string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(caCert)) {
		return nil, errors.New("the CA's certificate is not PEM")
	}
	return pool, nil
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// decode returns nil for text that is not PEM, which every DER parser then refuses.
func decode(text string) []byte {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	return block.Bytes
}
