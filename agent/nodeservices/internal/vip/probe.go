package vip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"syscall"
	"time"
)

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second
)

// health is that of this master's own API server.
type health int

const (
	down health = iota
	// unnamed: its certificate does not have the VIP, so every client would refuse it.
	unnamed
	// unready: it takes connections, and is starting, slow, or without etcd.
	unready
	ready
)

// newTransport checks the certificate as a client of the VIP does.
func newTransport(c Config) *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CACert))
	return &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: c.VIP.String(), MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: probeTimeout,
	}
}

func probe(ctx context.Context, transport http.RoundTripper, c Config) health {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.API.String()+"/readyz", nil)
	if err != nil {
		return down
	}
	response, err := transport.RoundTrip(request)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return down
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return unnamed
	case err != nil:
		return unready
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // only a drained connection is kept
	switch response.StatusCode {
	// A cluster may refuse anonymous requests, and then an answer is all there is to see.
	case http.StatusOK, http.StatusUnauthorized, http.StatusForbidden:
		return ready
	}
	return unready
}
