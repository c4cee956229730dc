package pki

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// Certificates splits a bundle, and leaves out whatever is no certificate.
func Certificates(bundle string) (certs []string) {
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, encode(block.Type, block.Bytes))
		}
	}
	return certs
}

// OwnCert takes the operator's CA from the start of a file. It leaves out the issuers that follow an intermediate,
// or the cluster would accept every client certificate that they have signed.
func OwnCert(text string) (string, error) {
	certs := Certificates(text)
	if len(certs) == 0 {
		return "", errors.New("it holds no certificate in PEM form")
	}
	return certs[0], nil
}

// OwnCA checks that the operator's CA can do all that Kubernetes asks of one. No error repeats any of the key.
func OwnCA(cert, keyText string) (CA, error) {
	ca := CA{Cert: cert}
	for block, rest := pem.Decode([]byte(keyText)); block != nil && ca.Key == ""; block, rest = pem.Decode(rest) {
		if strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "" {
			return CA{}, errors.New("its key has a passphrase; give it as `openssl pkey -in FILE` prints it")
		}
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			ca.Key = encode(block.Type, block.Bytes)
		}
	}
	if ca.Key == "" {
		return CA{}, errors.New("its key is no private key in PEM form")
	}
	parsed, signer, err := ca.load()
	if err != nil {
		return CA{}, fmt.Errorf("%w; give the key of the first certificate in the file", err)
	}
	_, isRSA := signer.(*rsa.PrivateKey)
	_, isECDSA := signer.(*ecdsa.PrivateKey)
	switch {
	case !isRSA && !isECDSA:
		return CA{}, errors.New("kubeadm signs only with RSA and ECDSA keys; give a CA that has one")
	case !parsed.IsCA:
		return CA{}, errors.New("its certificate is no CA's; give one with the basic constraint CA:TRUE")
	case time.Until(parsed.NotAfter) < shortestOwnCA:
		return CA{}, fmt.Errorf("its certificate ends on %s; give one that lasts 90 days or more", parsed.NotAfter.Format(time.DateOnly))
	}
	if err := ca.trySigning(); err != nil {
		return CA{}, fmt.Errorf("what it signs for the API server would be refused: %w", err)
	}
	return ca, nil
}

const shortestOwnCA = 90 * 24 * time.Hour

// trySigning finds a CA that is not valid yet, or whose constraints forbid the API's names or uses.
func (a CA) trySigning() error {
	uses := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	text, err := a.issue(&x509.Certificate{
		DNSNames: []string{"kubernetes", "kubernetes.default.svc", "localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: uses,
	}, NewKeyPair().Public)
	if err != nil {
		return err
	}
	leaf, leafErr := ParseCertificate(text)
	roots, rootErr := Pool(a.Cert)
	if err := errors.Join(leafErr, rootErr); err != nil {
		return err
	}
	for _, use := range uses {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{use}}); err != nil {
			return err
		}
	}
	return nil
}

// WithOwnCA gives a new cluster the operator's CA. Clusters may share that, so the key of their Secrets gets a name of its own.
func (k Kubernetes) WithOwnCA(own CA) Kubernetes {
	k.CA, k.SecretsKeyName = own, KeyName(k.SecretsKey)
	return k
}
