package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// RaftAddress is a master's address in the raft group. It carries the ID because
// raft's requests do not name their recipient.
func RaftAddress(id string, ip netip.Addr) raft.ServerAddress {
	return raft.ServerAddress(id + "@" + netip.AddrPortFrom(ip, plan.RaftPort).String())
}

// ListenRaft returns raft's stream, on which only masters may connect.
func (m *Mesh) ListenRaft() (raft.StreamLayer, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(m.self.IP, plan.RaftPort).String())
	if err != nil {
		return nil, err
	}
	return &raftStream{Listener: listener, mesh: m}, nil
}

type raftStream struct {
	net.Listener
	mesh *Mesh
}

// Accept leaves the handshake to the connection's first read, so a slow client holds up no other.
func (s *raftStream) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &masterConn{Conn: tls.Server(conn, s.mesh.serverTLS()), mesh: s.mesh}, nil
}

func (s *raftStream) Addr() net.Addr { return raftAddr(RaftAddress(s.mesh.self.ID, s.mesh.self.IP)) }

func (s *raftStream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, hostPort, _ := strings.Cut(string(address), "@")
	// Raft may know of a new master before the member list does.
	listed, _ := s.mesh.MemberList().Member(id)
	return tls.DialWithDialer(&net.Dialer{Timeout: timeout}, "tcp", hostPort, s.mesh.clientTLS(pki.Member{ID: id, KeyID: listed.KeyID}))
}

// masterConn yields bytes only while its peer is a master on the member list, and of this format.
type masterConn struct {
	*tls.Conn
	mesh *Mesh
}

func (c *masterConn) Read(p []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	if err := c.HandshakeContext(ctx); err != nil {
		return 0, err
	}
	if err := c.checkPeer(); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	// The member list may have changed while the read waited.
	if refusal := c.checkPeer(); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (c *masterConn) checkPeer() error {
	if peer, _ := c.mesh.member(c.ConnectionState()); peer.Role != plan.Master {
		return errors.New("the peer is not a master on the member list")
	}
	return checkFormat(c.ConnectionState())
}

type raftAddr string

func (raftAddr) Network() string  { return "tcp" }
func (a raftAddr) String() string { return string(a) }
