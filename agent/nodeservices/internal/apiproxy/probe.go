package apiproxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
)

type timing struct {
	// rest separates the probes of a ready backend, and interval those of any other. Haste would only
	// slow a server that is starting: clients are passed to it before it is ready.
	rest, interval time.Duration
	dial           time.Duration
	// answer bounds one probe.
	answer time.Duration
	// waitLimit is how long a reachable backend may be unready and keep its clients.
	waitLimit time.Duration
}

var defaultTiming = timing{
	rest:      3 * time.Second,
	interval:  time.Second,
	dial:      1500 * time.Millisecond, // allows one lost SYN
	answer:    5 * time.Second,
	waitLimit: 20 * time.Second, // well inside the 40 s after which a Node is marked NotReady
}

// watchAll keeps one prober running for each backend, so none delays another.
func (p *Proxy) watchAll(ctx context.Context) {
	var probers sync.WaitGroup
	defer probers.Wait()
	running := map[*backend]context.CancelFunc{}
	var runningCA string
	for ctx.Err() == nil {
		backends, caCert := p.pool.watched()
		for b, stop := range running {
			if caCert != runningCA || !slices.Contains(backends, b) {
				stop()
				delete(running, b)
			}
		}
		runningCA = caCert
		for _, b := range backends {
			if running[b] == nil && caCert != "" {
				ctx, stop := context.WithCancel(ctx)
				running[b] = stop
				probers.Go(func() { p.watch(ctx, b, caCert) })
			}
		}
		select {
		case <-ctx.Done():
		case <-p.changed:
		case <-time.After(p.timing.rest):
		}
	}
}

// transport ignores HTTPS_PROXY, and keeps its connection between probes.
func (p *Proxy) transport(address netip.AddrPort, caCert string) *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caCert))
	return &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, address) },
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: "kubernetes", MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: p.timing.answer,
	}
}

func (p *Proxy) watch(ctx context.Context, b *backend, caCert string) {
	transport := p.transport(b.address, caCert)
	defer transport.CloseIdleConnections()
	for {
		began := time.Now()
		h, cause := p.probe(ctx, transport, b.address)
		if ctx.Err() != nil {
			return
		}
		gap := p.timing.interval
		p.pool.record(b, h, cause, time.Now(), p.timing.waitLimit)
		if h == ready {
			gap = p.timing.rest
		}
		sleep.For(ctx, gap-time.Since(began))
	}
}

// probe asks for /readyz. While the answer is late it also knocks on the port:
// the kernel of a starved host still opens it, and that of a dead host does not.
func (p *Proxy) probe(ctx context.Context, transport http.RoundTripper, address netip.AddrPort) (health, error) {
	asking, cancel := context.WithTimeout(ctx, p.timing.answer)
	defer cancel()
	answer := make(chan error, 1)
	go func() { answer <- askReady(asking, transport, address) }()
	for {
		select {
		case err := <-answer:
			var op *net.OpError
			switch {
			case err == nil:
				return ready, nil
			case errors.Is(err, errNotReady):
				return unready, err
			case errors.As(err, &op) && op.Op == "dial":
				return unreachable, err
			}
			return mute, err
		case <-time.After(p.timing.interval):
			conn, err := p.dial(ctx, address)
			if err != nil {
				return unreachable, err
			}
			conn.Close()
		}
	}
}

var (
	errNotReady = errors.New("/readyz answered")
	errNoEtcd   = fmt.Errorf("%w that etcd fails", errNotReady)
)

func askReady(ctx context.Context, transport http.RoundTripper, address netip.AddrPort) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.String()+"/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	checks, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // Only a drained connection is kept.
	switch resp.StatusCode {
	// A cluster may refuse anonymous requests, and then an answer is all there is to see.
	case http.StatusOK, http.StatusUnauthorized, http.StatusForbidden:
		return nil
	}
	if bytes.Contains(checks, []byte("[-]etcd")) {
		return errNoEtcd
	}
	return fmt.Errorf("%w %s", errNotReady, resp.Status)
}
