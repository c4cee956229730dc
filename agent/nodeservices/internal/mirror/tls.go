package mirror

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/sealer-seed/sealer/internal/pki"
)

// WithTLS lets l's clients ask for TLS. Any user of the host can take the mirror's port while it is free, so containerd
// trusts only the certificate in the file at path, which root alone reads. It is made whenever it is missing or damaged.
//
// Plain HTTP is still answered, for a containerd that an earlier agent has configured.
func WithTLS(l net.Listener, path string) net.Listener {
	var mu sync.Mutex
	return eitherListener{l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		cert, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			if err = writeCertificate(path); err == nil {
				cert, err = tls.LoadX509KeyPair(path, path)
			}
		}
		return &cert, err
	}}}
}

// writeCertificate makes one that is valid whatever the clock says.
func writeCertificate(path string) error {
	own, err := pki.SelfSign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "sealer mirror"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	})
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, []byte(own.Cert+own.Key), 0o600)
}

// Verify fails unless what listens at address has the key in the file at path.
func Verify(ctx context.Context, address netip.AddrPort, path string) error {
	// The file is read only after the handshake, which may be what makes it.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return fmt.Errorf("the mirror does not answer at %s: %w", address, err)
	}
	defer conn.Close()
	ours, err := tls.LoadX509KeyPair(path, path)
	if err != nil || !conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Equal(ours.Leaf) {
		return fmt.Errorf("another program listens at the mirror's address %s; `ss -tlpn` tells which", address)
	}
	return nil
}

type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return eitherConn{conn, sync.OnceValue(func() net.Conn {
		const tlsHandshake = 22
		plain := bufferedConn{conn, bufio.NewReader(conn)}
		if first, _ := plain.reader.Peek(1); len(first) == 1 && first[0] == tlsHandshake {
			return tls.Server(plain, l.config)
		}
		return plain
	})}, nil
}

// eitherConn waits for the client's first byte only when it is used, so a silent client holds up no other.
type eitherConn struct {
	net.Conn
	chosen func() net.Conn
}

func (c eitherConn) Read(p []byte) (int, error) { return c.chosen().Read(p) }

func (c eitherConn) Write(p []byte) (int, error) { return c.chosen().Write(p) }

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
