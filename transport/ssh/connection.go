package ssh

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// wire is the stream under an SSH connection, watched for signs of life.
type wire struct {
	net.Conn
	heard, broken atomic.Bool
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if err != nil {
		w.broken.Store(true)
	}
	w.heard.Store(true)
	return n, err
}

// connection is a client that has logged in.
type connection struct {
	client *ssh.Client
	ip     netip.Addr
	// ended is closed when the connection is.
	ended chan struct{}
}

func (d *Dialer) newConnection(e *endpoint, client *ssh.Client, w *wire) *connection {
	c := &connection{client: client, ended: make(chan struct{})}
	if remote, ok := w.RemoteAddr().(*net.TCPAddr); ok && e.via == nil {
		c.ip = remote.AddrPort().Addr().Unmap()
	} else {
		// Only the bastion knows what a name resolved to.
		c.ip, _ = netip.ParseAddr(e.host)
	}
	release := context.AfterFunc(d.life, func() { _ = client.Close() })
	go func() {
		_ = client.Wait()
		release()
		close(c.ended)
	}()
	go c.keepAlive(w, d.limits.silence)
	return c
}

// keepAlive closes the connection when the host falls silent. Any byte counts as an answer, since
// on a slow link the real one waits behind an upload.
func (c *connection) keepAlive(w *wire, silence time.Duration) {
	const checks = 5
	ticker := time.NewTicker(silence / checks)
	defer ticker.Stop()
	var asking atomic.Bool
	for silent := 0; silent < checks; {
		select {
		case <-c.ended:
			return
		case <-ticker.C:
		}
		silent++
		if w.heard.Swap(false) {
			silent = 0
		}
		if asking.CompareAndSwap(false, true) {
			go func() {
				_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
				asking.Store(false)
			}()
		}
	}
	_ = c.client.Close()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
