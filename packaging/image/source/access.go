package source

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/sealer-seed/sealer/internal/userfiles"
)

const maxCAFileSize = 4 << 20

// Access says how servers are reached, and is the HTTP transport of every fetch. The zero
// value trusts the system's CAs, and uses plain HTTP for registries on loopback only.
type Access struct {
	// transport is nil for Go's default.
	transport http.RoundTripper
	// keychain is nil for Docker's.
	keychain authn.Keychain
	// plainHosts may be asked over plain HTTP, and tlsOnlyHosts may not.
	plainHosts, tlsOnlyHosts []string
	// These are zero for their defaults.
	stallTimeout, firstBackoff time.Duration
}

// NewAccess trusts the CAs in a PEM file, if one is named, beside the system's.
// plainHTTP lists the registries, as host[:port], that may be used without TLS.
func NewAccess(caFile string, plainHTTP []string) (Access, error) {
	if caFile == "" {
		return Access{plainHosts: plainHTTP}, nil
	}
	roots, err := authorities(caFile)
	if err != nil {
		return Access{}, fmt.Errorf("the CA file: %w", err)
	}
	return Access{plainHosts: plainHTTP, transport: transportTrusting(roots)}, nil
}

func transportTrusting(roots *x509.CertPool) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport
}

func authorities(path string) (*x509.CertPool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := userfiles.Text(file, maxCAFileSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	roots, err := x509.SystemCertPool()
	if err == nil && !roots.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate in PEM form, between lines -----BEGIN CERTIFICATE----- and -----END CERTIFICATE-----", path)
	}
	return roots, err
}

// toRegistry settles whether a registry may be asked over plain HTTP. Left to itself, the
// registry client falls back to that for any private address, credentials included.
func (a Access) toRegistry(registry name.Registry) (Access, name.Registry) {
	host := registry.RegistryStr()
	if slices.Contains(a.plainHosts, host) {
		registry, _ = name.NewRegistry(host, name.Insecure) // it has been parsed before
	} else if !isLoopback((&url.URL{Host: host}).Hostname()) {
		a.tlsOnlyHosts = append(slices.Clone(a.tlsOnlyHosts), host)
	}
	return a, registry
}

// RegistryOf returns the host[:port] of the registry that an image's name points to.
func RegistryOf(ref string) (string, error) {
	location, err := name.ParseReference(ref)
	if err != nil {
		return "", fmt.Errorf("%w; write it as registry.example.com/team/kubernetes:v1.37.2", err)
	}
	return location.Context().RegistryStr(), nil
}
