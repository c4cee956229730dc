// Package mesh connects a cluster's agents over mutual TLS. A certificate says
// who a peer is; the member list says what it may do, and is consulted on every call.
package mesh

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	handshakeTimeout = 10 * time.Second
	pingInterval     = 10 * time.Second
)

// Config is one agent's place in the mesh.
type Config struct {
	CACert, Cert, Key string
	MemberList        pki.MemberList
}

// Mesh is one agent's view of its peers. It is safe for concurrent use.
type Mesh struct {
	self     pki.Member
	identity atomic.Pointer[identity]

	mu         sync.Mutex
	memberList *pki.Directory
	conns      map[string]*grpc.ClientConn
	// otherFormats is as OtherFormats gives it.
	otherFormats map[string]time.Time
}

// New checks the credentials and returns a mesh with no connections yet.
func New(c Config) (*Mesh, error) {
	id, err := newIdentity(c)
	if err != nil {
		return nil, err
	}
	self, ok := c.MemberList.Member(id.cert.Leaf.Subject.CommonName)
	if !ok {
		return nil, fmt.Errorf("agent %s is not on the member list", id.cert.Leaf.Subject.CommonName)
	}
	m := &Mesh{
		self:         self,
		memberList:   pki.NewDirectory(c.MemberList),
		conns:        map[string]*grpc.ClientConn{},
		otherFormats: map[string]time.Time{},
	}
	m.identity.Store(id)
	return m, nil
}

// Self is this agent.
func (m *Mesh) Self() pki.Member { return m.self }

// MemberList is the newest member list seen.
func (m *Mesh) MemberList() pki.MemberList {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.memberList.MemberList
}

// SetMemberList adopts a member list, unless a newer one is held, and hangs up on the agents that it lacks.
func (m *Mesh) SetMemberList(r pki.MemberList) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Stamp().Compare(m.memberList.Stamp()) > 0 {
		m.memberList = pki.NewDirectory(r)
	}
	for id, conn := range m.conns {
		if _, member := m.memberList.Member(id); !member {
			_ = conn.Close() // fails only when already closed
			delete(m.conns, id)
		}
	}
}

// Conn returns the shared connection to an agent. It dials on first use.
func (m *Mesh) Conn(id string) (*grpc.ClientConn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if conn, ok := m.conns[id]; ok {
		return conn, nil
	}
	peer, ok := m.memberList.Member(id)
	if !ok {
		return nil, fmt.Errorf("agent %s is not on the member list", id)
	}
	conn, err := grpc.NewClient("passthrough:///"+netip.AddrPortFrom(peer.IP, plan.AgentPort).String(),
		grpc.WithTransportCredentials(credentials.NewTLS(m.clientTLS(peer))),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(api.MaxMessageBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		// A host that returns is to be noticed within seconds, not gRPC's two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: handshakeTimeout,
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", peer.NodeName, err)
	}
	m.conns[id] = conn
	return conn, nil
}

// Close ends all outgoing connections.
func (m *Mesh) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, conn := range m.conns {
		_ = conn.Close() // fails only when already closed
	}
}

// clientTLS accepts only the named agent, so a new agent at an old address cannot answer for the old one.
func clientTLS(peer pki.Member, roots *x509.CertPool, own ...tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: own, RootCAs: roots, ServerName: peer.ID, NextProtos: protocols(),
		VerifyConnection: func(state tls.ConnectionState) error { return checkServer(peer, state) },
	}
}

func (m *Mesh) clientTLS(peer pki.Member) *tls.Config {
	own := m.identity.Load()
	return clientTLS(peer, own.pool, own.cert)
}

func (m *Mesh) serverTLS() *tls.Config {
	return m.current(func(own *identity) *tls.Config {
		return &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{own.cert},
			ClientCAs:    own.pool,
			ClientAuth:   tls.RequireAndVerifyClientCert,
			NextProtos:   protocols(),
		}
	})
}

// member identifies the peer of a finished handshake.
func (m *Mesh) member(state tls.ConnectionState) (pki.Member, bool) {
	if !m.identity.Load().stillTrusts(state) {
		return pki.Member{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	cert := state.VerifiedChains[0][0]
	peer, listed := m.memberList.Member(cert.Subject.CommonName)
	if !listed || !peer.Owns(cert) {
		return pki.Member{}, false
	}
	return peer, true
}
