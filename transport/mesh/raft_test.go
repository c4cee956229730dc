//go:build linux

package mesh_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/mesh"
)

func listenRaft(t *testing.T, m *mesh.Mesh) raft.StreamLayer {
	stream := must(m.ListenRaft())
	t.Cleanup(func() { _ = stream.Close() })
	return stream
}

// echoOne sends back what one connection sends, and then yields how many bytes it was given.
func echoOne(stream net.Listener) <-chan int {
	given := make(chan int, 1)
	go func() {
		total := 0
		defer func() { given <- total }()
		conn, err := stream.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for buffer := make([]byte, 64); err == nil; {
			var n int
			n, err = conn.Read(buffer)
			total += n
			_, _ = conn.Write(buffer[:n]) // the client sees a failure
		}
	}()
	return given
}

const word = "vote"

func exchange(conn net.Conn) error {
	if _, err := io.WriteString(conn, word); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len(word)))
	return err
}

func TestOnlyMastersOfTheMemberListSpeakRaft(t *testing.T) {
	c := newCluster(t)
	m1 := c.agent("m1")
	stream := listenRaft(t, m1)
	for name, client := range map[string]struct {
		holder mesh.Config
		heard  int
	}{
		"a master":               {c.config("m2"), len(word)},
		"a worker":               {holder: c.config("w1")},
		"no certificate":         {},
		"another cluster's m2":   {holder: newCluster(t).config("m2")},
		"not on the member list": {holder: c.config("m9")},
	} {
		given := echoOne(stream)
		// Under TLS 1.3, a client learns only at its first read that it was refused.
		conn := must(tls.Dial("tcp", netip.AddrPortFrom(m1.Self().IP, plan.RaftPort).String(), c.clientOfM1(client.holder)))
		err := exchange(conn)
		_ = conn.Close()
		if heard := <-given; heard != client.heard || (err == nil) != (heard > 0) {
			t.Errorf("%s: raft was given %d bytes, want %d; the client got %v", name, heard, client.heard, err)
		}
	}
}

func TestAFormerMasterIsNotHeardOnItsOpenConnection(t *testing.T) {
	c := newCluster(t)
	for name, memberList := range map[string]pki.MemberList{
		"removed": c.without("m2"),
		"demoted": c.next("m2", func(m *pki.Member) { m.Role = plan.Worker }),
	} {
		t.Run(name, func(t *testing.T) {
			m1 := c.agent("m1")
			stream := listenRaft(t, m1)
			given := echoOne(stream)
			conn := must(listenRaft(t, c.agent("m2")).Dial(raft.ServerAddress(stream.Addr().String()), time.Minute))
			if err := exchange(conn); err != nil {
				t.Fatal(err)
			}
			m1.SetMemberList(memberList)
			err := exchange(conn)
			_ = conn.Close()
			if heard := <-given; err == nil || heard != len(word) {
				t.Errorf("raft was given %d bytes, want only the first %d; the client got %v", heard, len(word), err)
			}
		})
	}
}

func TestASilentClientHoldsUpNoOther(t *testing.T) {
	c := newCluster(t)
	m1 := c.agent("m1")
	stream := listenRaft(t, m1)
	silent := must(net.Dial("tcp", netip.AddrPortFrom(m1.Self().IP, plan.RaftPort).String()))
	defer silent.Close()
	// Accept must return though the client has not begun its handshake.
	accepted := must(stream.Accept())
	defer accepted.Close()
	echoOne(stream)
	conn := must(listenRaft(t, c.agent("m2")).Dial(mesh.RaftAddress("m1", m1.Self().IP), time.Minute))
	defer conn.Close()
	if err := exchange(conn); err != nil {
		t.Error(err)
	}
}

func TestRaftDialRefusesAnotherAgentAtTheAddress(t *testing.T) {
	c := newCluster(t)
	m2 := listenRaft(t, c.agent("m2"))
	for name, usurper := range c.usurpers() {
		t.Run(name, func(t *testing.T) {
			echoOne(listenRaft(t, usurper))
			_, err := m2.Dial(mesh.RaftAddress("m1", usurper.Self().IP), time.Minute)
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
				t.Errorf("got %v, want the certificate refused", err)
			}
		})
	}
}
