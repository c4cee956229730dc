package ssh

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// bastionID is equal for endpoints that can share a connection.
type bastionID [sha256.Size]byte

func identify(e *endpoint) bastionID {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q", e.user, e.address(), e.knownHosts.files, e.knownHosts.strictBy)
	for _, c := range e.credentials {
		fmt.Fprintf(sum, "%q %q", c.name, c.password)
	}
	if e.via != nil {
		sum.Write(e.via.id[:])
	}
	return bastionID(sum.Sum(nil))
}

// bastion is the outcome of connecting to a jump host; conn and err are set once settled is closed.
type bastion struct {
	settled chan struct{}
	conn    *connection
	err     error
}

// stale reports whether to connect anew. A refused login stands for the Dialer's life, so that a
// wrong password is not sent once for every host behind the bastion.
func (b *bastion) stale() bool {
	if !isClosed(b.settled) {
		return false
	}
	if b.err != nil {
		return errors.Is(b.err, ErrUnreachable)
	}
	return isClosed(b.conn.ended)
}

// bastion returns the one connection to e, which no single caller's ctx can end.
func (d *Dialer) bastion(ctx context.Context, e *endpoint) (*connection, error) {
	d.mu.Lock()
	b := d.bastions[e.id]
	if b == nil || b.stale() {
		b = &bastion{settled: make(chan struct{})}
		d.bastions[e.id] = b
		go func() {
			b.conn, b.err = d.connect(d.life, e)
			close(b.settled)
		}()
	}
	d.mu.Unlock()
	if !sleep.UntilWoken(ctx, b.settled) {
		return nil, ctx.Err()
	}
	return b.conn, b.err
}

// forward connects to an address from the bastion.
func (c *connection) forward(ctx context.Context, network, address string) (net.Conn, error) {
	channel, err := c.client.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(channel, far)
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
	}()
	return &tunnel{Conn: near, channel: channel}, nil
}

// tunnel is a forwarded channel whose Close takes effect at once. The channel's own waits for the
// bastion, which first tries to deliver what it holds to a host that may be dead.
type tunnel struct {
	net.Conn
	channel net.Conn
}

func (t *tunnel) Close() error {
	go t.channel.Close()
	return t.Conn.Close()
}
