//go:build linux

package mesh_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// pinned gives the member list a key for m1, as the spec does for an agent of the first release, and returns that agent.
func (c *cluster) pinned() *mesh.Mesh {
	key := pki.NewKeyPair()
	hosts := lists.Map(c.memberList.Members, func(m pki.Member) plan.Host { return plan.Host{ID: m.ID, Role: m.Role, IP: m.IP} })
	hosts[0].KeyID = pki.AgentID(key.Public)
	c.memberList = pki.NewMemberList(c.memberList.Stamp(), hosts)
	cert := must(c.ca.IssueAgent("c", "m1", key.Public))
	m := must(mesh.New(mesh.Config{CACert: c.ca.Cert, Cert: cert, Key: key.Private, MemberList: c.memberList}))
	c.t.Cleanup(m.Close)
	return m
}

func TestOnlyThePinnedKeyCallsUnderARandomID(t *testing.T) {
	c := newCluster(t)
	m1 := c.pinned()
	serve(t, c.agent("m2"))
	_, _ = call(t, must(m1.Conn("m2")), masterService, codes.OK)
	_, _ = call(t, must(c.agent("m1").Conn("m2")), masterService, codes.PermissionDenied)
}

func TestOnlyThePinnedKeyAnswersUnderARandomID(t *testing.T) {
	c := newCluster(t)
	for server, want := range map[*mesh.Mesh]codes.Code{c.pinned(): codes.OK, c.agent("m1"): codes.Unavailable} {
		t.Run(want.String(), func(t *testing.T) {
			serve(t, server)
			_, _ = call(t, must(c.agent("m2").Conn("m1")), masterService, want)
			stream := listenRaft(t, server)
			echoOne(stream)
			conn, err := listenRaft(t, c.agent("m2")).Dial(mesh.RaftAddress("m1", server.Self().IP), time.Minute)
			if err == nil {
				_ = conn.Close()
			}
			if (err == nil) != (want == codes.OK) {
				t.Errorf("raft got %v", err)
			}
		})
	}
}

// TLS checks a server's DNS name, and the mesh the key of its common name, so the two must be one.
func TestAServerWithAnotherCommonNameIsRefused(t *testing.T) {
	c := newCluster(t)
	ca := must(tls.X509KeyPair([]byte(c.ca.Cert), []byte(c.ca.Key)))
	config := c.config("m1")
	leaf := must(pki.ParseCertificate(config.Cert))
	leaf.RawSubject, leaf.Subject = nil, pkix.Name{CommonName: "m9"}
	der := must(x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey))
	config.Cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	config.MemberList = c.next("m1", func(m *pki.Member) { m.ID = "m9" })
	serve(t, must(mesh.New(config)))
	_, _ = call(t, must(c.agent("m2").Conn("m1")), masterService, codes.Unavailable)
}
