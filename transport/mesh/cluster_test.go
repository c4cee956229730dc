//go:build linux

package mesh_test

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc/connectivity"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/mesh"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster has the masters m1 and m2, and the worker w1.
type cluster struct {
	t          *testing.T
	ca         pki.CA
	memberList pki.MemberList
}

// The mesh's ports are fixed, so test processes keep apart by address. Tests here do not run in parallel.
func newCluster(t *testing.T) *cluster {
	pid := os.Getpid()
	ip := func(n byte) netip.Addr { return netip.AddrFrom4([4]byte{127, byte(pid >> 8), byte(pid), 200 + n}) }
	return &cluster{t: t, ca: must(pki.NewAgentCA("c")), memberList: pki.NewMemberList(plan.Stamp{ClusterID: "c", Generation: 1}, []plan.Host{
		{ID: "m1", Role: plan.Master, IP: ip(1)}, {ID: "m2", Role: plan.Master, IP: ip(2)}, {ID: "w1", Role: plan.Worker, IP: ip(3)},
	})}
}

func (c *cluster) config(id string) mesh.Config {
	key := pki.NewKeyPair()
	return mesh.Config{CACert: c.ca.Cert, Cert: must(c.ca.IssueAgent("c", id, key.Public)), Key: key.Private, MemberList: c.memberList}
}

func (c *cluster) agent(id string) *mesh.Mesh {
	m := must(mesh.New(c.config(id)))
	c.t.Cleanup(m.Close)
	return m
}

// next is the following member list, with one member changed. One whose ID is cleared is left out.
func (c *cluster) next(id string, change func(*pki.Member)) pki.MemberList {
	r := c.memberList
	r.Generation, r.Members = r.Generation+1, slices.Clone(r.Members)
	change(&r.Members[slices.IndexFunc(r.Members, func(m pki.Member) bool { return m.ID == id })])
	r.Members = slices.DeleteFunc(r.Members, func(m pki.Member) bool { return m.ID == "" })
	return r
}

func (c *cluster) without(id string) pki.MemberList {
	return c.next(id, func(m *pki.Member) { m.ID = "" })
}

// clientOfM1 trusts m1, and shows the holder's certificate whichever CAs m1 asks for.
func (c *cluster) clientOfM1(holder mesh.Config) *tls.Config {
	var cert tls.Certificate
	if holder.Cert != "" {
		cert = must(tls.X509KeyPair([]byte(holder.Cert), []byte(holder.Key)))
	}
	return &tls.Config{
		RootCAs: must(pki.Pool(c.ca.Cert)), ServerName: "m1", NextProtos: []string{fmt.Sprint("sealer/", release.Format)},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
	}
}

// usurpers sit at m1's address, and are not this cluster's m1.
func (c *cluster) usurpers() map[string]*mesh.Mesh {
	successor := cluster{t: c.t, ca: c.ca, memberList: c.next("m1", func(m *pki.Member) { m.ID = "m9" })}
	return map[string]*mesh.Mesh{"a new agent of this cluster": successor.agent("m9"), "m1 of another cluster": newCluster(c.t).agent("m1")}
}

func TestAnAgentMustBeOnItsMemberList(t *testing.T) {
	c := newCluster(t)
	if _, err := mesh.New(c.config("stranger")); err == nil {
		t.Error("New took an agent that is not on the member list")
	}
	if _, err := c.agent("m1").Conn("stranger"); err == nil {
		t.Error("Conn took an agent that is not on the member list")
	}
}

func TestAnAgentThatHasLeftIsDialledNoMore(t *testing.T) {
	c := newCluster(t)
	m := c.agent("m1")
	conn := must(m.Conn("m2"))
	m.SetMemberList(c.without("m2"))
	if _, err := m.Conn("m2"); err == nil || conn.GetState() != connectivity.Shutdown {
		t.Errorf("the old connection is %v, and asking for one gives %v", conn.GetState(), err)
	}
}

func TestAnOlderMemberListBringsNoOneBack(t *testing.T) {
	c := newCluster(t)
	m := c.agent("m1")
	m.SetMemberList(c.without("m2"))
	m.SetMemberList(c.memberList)
	if _, ok := m.MemberList().Member("m2"); ok {
		t.Error("the older roster was adopted")
	}
	restored := c.memberList
	restored.Epoch++
	m.SetMemberList(restored)
	if _, ok := m.MemberList().Member("m2"); !ok {
		t.Error("a later epoch did not outrank a later generation")
	}
}
