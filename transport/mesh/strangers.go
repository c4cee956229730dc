package mesh

import (
	"crypto/tls"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

const maxAnonymousBytes = 64 << 10

// NewAnonymousServer proves who this agent is, and asks no caller for a certificate.
func (m *Mesh) NewAnonymousServer() *grpc.Server {
	config := m.current(func(own *identity) *tls.Config {
		return &tls.Config{
			MinVersion:       tls.VersionTLS13,
			Certificates:     []tls.Certificate{own.cert},
			NextProtos:       protocols(),
			VerifyConnection: checkFormat,
		}
	})
	return grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config)),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxAnonymousBytes),
	)
}

// DialAnonymously reaches such a server, and accepts only that master.
func DialAnonymously(caCert string, master pki.Member) (*grpc.ClientConn, error) {
	pool, err := pki.Pool(caCert)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient(
		"passthrough:///"+netip.AddrPortFrom(master.IP, plan.JoinPort).String(),
		grpc.WithTransportCredentials(credentials.NewTLS(clientTLS(master, pool))),
		grpc.WithNoProxy(),
	)
}
