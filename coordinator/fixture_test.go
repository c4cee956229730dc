package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/mesh"
)

// These tests run real raft, Bolt and mutual TLS. No master ever reports a serving
// control plane, so the leader never reaches a task that needs kubeadm, etcd or the API.

var lastAddress atomic.Uint32

// testHost is an agent without its steps. Only a running master has a Coordinator.
type testHost struct {
	*Coordinator
	entry       plan.Host
	key         pki.KeyPair
	dir         string
	mesh        *mesh.Mesh
	stop        func()
	held        atomic.Bool
	controllers []Controller
}

// newHost takes a loopback address of this process's own, since the ports are fixed.
func newHost(t *testing.T, role plan.Role) *testHost {
	t.Helper()
	n, pid := lastAddress.Add(1), os.Getpid()
	ip := netip.AddrFrom4([4]byte{127, byte(pid>>8) | 0x80, byte(pid), byte(n%199 + 1)})
	key := pki.NewKeyPair()
	return &testHost{
		entry: plan.Host{ID: pki.AgentID(key.Public), Role: role, Address: ip.String(), IP: ip, NodeName: fmt.Sprintf("%s-%d", role, n)},
		key:   key, dir: filepath.Join(t.TempDir(), "raft"),
	}
}

func (h *testHost) admission() *api.AdmitRequest {
	return &api.AdmitRequest{AgentId: h.entry.ID, PublicKey: h.key.Public}
}

func (h *testHost) enrol(t *testing.T, e *api.Enrolment) {
	t.Helper()
	memberList, err := pki.OpenMemberList(e.GetCaCert(), e.GetSignedMemberList())
	must(t, err)
	h.mesh, err = mesh.New(mesh.Config{CACert: e.GetCaCert(), Cert: e.GetCert(), Key: h.key.Private, MemberList: memberList})
	must(t, err)
	t.Cleanup(h.mesh.Close)
	if h.entry.Role == plan.Master {
		h.start(t)
	}
}

func (h *testHost) enrolThrough(t *testing.T, gateway *testHost) {
	t.Helper()
	enrolment, err := gateway.Cluster().Admit(t.Context(), h.admission())
	must(t, err)
	h.enrol(t, enrolment)
}

func (h *testHost) start(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", netip.AddrPortFrom(h.entry.IP, plan.AgentPort).String())
	must(t, err)
	c, err := Open(Config{Dir: h.dir, Mesh: h.mesh, Log: slog.New(slog.DiscardHandler), Held: h.held.Load, Controllers: h.controllers})
	must(t, err)
	server := h.mesh.NewServer()
	c.ServePeers(server)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() {
		if err := c.Run(ctx); err != nil {
			t.Errorf("%s: %v", h.entry.NodeName, err)
		}
	})
	h.Coordinator, h.stop = c, func() {
		cancel()
		server.Stop()
		running.Wait()
	}
	t.Cleanup(h.stop)
}

// leadAlone elects the only voter of a group without the wait for a heartbeat.
func (h *testHost) leadAlone(t *testing.T) {
	t.Helper()
	must(t, h.campaignNow())
	eventually(t, "it leads", func() bool { return h.leaderTerm.Load() != nil })
}

func (h *testHost) conn(t *testing.T, to *testHost) *grpc.ClientConn {
	t.Helper()
	conn, err := h.mesh.Conn(to.entry.ID)
	must(t, err)
	return conn
}

func (h *testHost) report(t *testing.T, to *testHost, r plan.Report) {
	t.Helper()
	_, err := api.NewMemberClient(h.conn(t, to)).Report(t.Context(), &api.ReportRequest{ReportJson: api.Encode(r)})
	must(t, err)
}

func (h *testHost) view(t *testing.T) plan.Status {
	t.Helper()
	response, err := h.Cluster().View(t.Context(), &api.ViewRequest{})
	must(t, err)
	summary, err := api.Decode[plan.Status](response.GetStatusJson())
	must(t, err)
	return summary
}

func (h *testHost) apply(ctx context.Context, spec plan.Spec, seen uint64) error {
	_, err := h.Cluster().Apply(ctx, &api.ApplyRequest{SpecJson: api.Encode(spec), SeenGeneration: seen})
	return err
}

// claim enrols n initial members as the seed does, and starts no raft group.
func claim(t *testing.T, n int) []*testHost {
	t.Helper()
	var masters []*testHost
	for range n {
		masters = append(masters, newHost(t, plan.Master))
	}
	head := masters[0]
	enrolment, err := Claim(head.dir, "test", stagedSpec(masters...).Hosts, head.admission())
	must(t, err)
	head.enrol(t, enrolment)
	for _, m := range masters[1:] {
		m.enrolThrough(t, head)
	}
	return masters
}

// bootstrap returns the initial members once each has the bootstrap secrets.
func bootstrap(t *testing.T, n int) []*testHost {
	t.Helper()
	masters := claim(t, n)
	for _, m := range append(masters[1:n:n], masters[0]) {
		must(t, m.Bootstrap(t.Context()))
	}
	for _, m := range masters {
		eventually(t, "each initial member has the bootstrap secrets", func() bool { return m.machine.current().BootstrapSecrets != nil })
	}
	return masters
}

// leaderAndFollowers fails unless exactly one master leads.
func leaderAndFollowers(t *testing.T, masters []*testHost) (leader *testHost, followers []*testHost) {
	t.Helper()
	for _, m := range masters {
		if m.leaderTerm.Load() == nil {
			followers = append(followers, m)
		} else {
			leader = m
		}
	}
	if len(followers) != len(masters)-1 {
		t.Fatalf("%d of %d masters follow", len(followers), len(masters))
	}
	return leader, followers
}

func stagedSpec(hosts ...*testHost) plan.Spec {
	spec := plan.Spec{
		Name:      "test",
		StageOnly: true,
		Image:     plan.Image{Reference: "kubernetes:v1.34.3", Kubernetes: "v1.34.3"},
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"),
			SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"),
			Plugin:  plan.PluginFlannel,
		},
	}
	for _, h := range hosts {
		spec.Hosts = append(spec.Hosts, h.entry)
	}
	return spec
}

func installSpec(hosts ...*testHost) plan.Spec {
	spec := stagedSpec(hosts...)
	spec.StageOnly = false
	return spec
}

// commitSpec returns once the masters hold the spec's plans, and its member list as their agents would give it them.
func commitSpec(t *testing.T, spec plan.Spec, masters ...*testHost) {
	t.Helper()
	seen := masters[0].Generation()
	must(t, masters[0].apply(t.Context(), spec, seen))
	for _, m := range masters {
		eventually(t, "each master has the plans", func() bool {
			s := m.machine.state()
			return s.Stamp.Generation == seen+1 && len(planner.NewDesired(s).Decide(planner.Observed{}).Changes) == 0 &&
				s.Plans[m.entry.ID].Awaits != plan.BarrierPKI
		})
		m.mesh.SetMemberList(m.machine.current().memberList())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %s", what, err, want)
	}
}

// eventually's limit only ends a test that would hang.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("never true: %s", what)
		}
	}
}
