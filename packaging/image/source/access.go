package source

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

const maxCAFileSize = 4 << 20

// Access says how servers are reached. The zero value trusts the system's
// CAs, and uses plain HTTP for registries on loopback only.
type Access struct {
	// CAFile is a PEM file of CAs to trust beside the system's.
	CAFile string
	// PlainHTTP lists the registries, as host[:port], that may be used without TLS.
	PlainHTTP []string

	cluster *plan.Spec
}

// Validate says why the CA file cannot be used.
func (a Access) Validate() error {
	_, err := a.network()
	return err
}

func (a Access) network() (network, error) {
	n := defaultNetwork
	n.plainHosts = a.PlainHTTP
	if a.cluster != nil {
		return n.inCluster(*a.cluster)
	}
	if a.CAFile == "" {
		return n, nil
	}
	roots, err := authorities(a.CAFile)
	if err != nil {
		return n, fmt.Errorf("the CA file: %w", err)
	}
	n.transport = transportTrusting(roots)
	return n, nil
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
func (n network) toRegistry(registry name.Registry) (network, name.Registry) {
	host := registry.RegistryStr()
	if slices.Contains(n.plainHosts, host) {
		registry, _ = name.NewRegistry(host, name.Insecure) // it has been parsed before
	} else if !isLoopback((&url.URL{Host: host}).Hostname()) {
		n.tlsOnlyHosts = append(slices.Clone(n.tlsOnlyHosts), host)
	}
	return n, registry
}

// RegistryOf returns the host[:port] of the registry that an image's name points to.
func RegistryOf(ref string) (string, error) {
	location, err := name.ParseReference(ref)
	if err != nil {
		return "", fmt.Errorf("%w; write it as registry.example.com/team/kubernetes:v1.37.2", err)
	}
	return location.Context().RegistryStr(), nil
}
