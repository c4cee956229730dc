// Package apiproxy forwards TCP connections to a healthy Kubernetes API server.
// It never terminates TLS, so it holds no credential.
package apiproxy

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// Config says where a Proxy listens, and which API servers are behind it.
type Config struct {
	Listen   netip.AddrPort   `json:"listen"`
	Backends []netip.AddrPort `json:"backends"`
	// Local is a backend too, and is preferred while it is healthy. It is zero on workers.
	Local netip.AddrPort `json:"local,omitzero"`
	// CACert is the Kubernetes CA, in PEM. While it is empty no backend counts
	// as healthy, and each connection tries them all.
	CACert string `json:"caCert"`
}

// Validate refuses settings that cannot work.
func (c Config) Validate() error {
	switch {
	case !c.Listen.IsValid():
		return errors.New("listen is not set")
	case slices.Contains(c.Backends, netip.AddrPort{}):
		return errors.New("backends holds an empty address")
	case c.CACert != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(c.CACert)):
		return errors.New("caCert holds no PEM certificate")
	}
	return nil
}

// Proxy is safe for concurrent use, with one Serve at a time.
type Proxy struct {
	log     *slog.Logger
	timing  timing
	pool    *pool
	changed chan struct{}
}

// New returns a proxy with no targets.
func New(log *slog.Logger) *Proxy {
	return &Proxy{log: log, timing: defaultTiming, pool: newPool(log), changed: make(chan struct{}, 1)}
}

// SetTargets says where new connections go. Open ones stay, even to a backend
// that is no longer listed, for as long as that backend is healthy.
func (p *Proxy) SetTargets(c Config) {
	p.pool.set(c)
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Serve forwards what l accepts until ctx ends or l is closed, and then closes
// every connection.
func (p *Proxy) Serve(ctx context.Context, l net.Listener) error {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	work.Go(func() { p.watchAll(ctx) })
	for {
		client, err := l.Accept()
		switch {
		case err == nil:
			work.Go(func() { p.forward(ctx, client) })
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept on %s: %w", l.Addr(), err)
		default:
			// Running out of descriptors must not cost the open connections.
			p.log.Warn("cannot accept a connection", "error", err)
			sleep.For(ctx, p.timing.interval/5)
		}
	}
}

func (p *Proxy) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	for _, b := range p.pool.candidates() {
		if p.forwardTo(ctx, client, b) {
			return
		}
	}
}

// forwardTo reports whether b took the connection.
func (p *Proxy) forwardTo(ctx context.Context, client net.Conn, b *backend) bool {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer p.pool.track(b, hangUp)()
	server, err := p.dial(ctx, b.address)
	if err != nil {
		p.log.Debug("API server did not take a connection", "backend", b.address, "error", err)
		return false
	}
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	var directions sync.WaitGroup
	directions.Go(func() { pipe(server, client, hangUp) })
	pipe(client, server, hangUp)
	directions.Wait()
	return true
}

// pipe passes a clean end of input on as a half-close, since a reply may follow.
func pipe(to, from net.Conn, hangUp func()) {
	_, err := io.Copy(to, from)
	if tcp, ok := to.(*net.TCPConn); err != nil || !ok || tcp.CloseWrite() != nil {
		hangUp()
	}
}

func (p *Proxy) dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: p.timing.dial}
	return dialer.DialContext(ctx, "tcp", address.String())
}
