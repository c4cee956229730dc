package seeding

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
)

// answeringAgent describes itself as it is told to, and counts the calls that only a master may get.
type answeringAgent struct {
	api.UnimplementedHostServer
	api.UnimplementedClusterServer
	id, publicKey string
	archive       string
	logEmpty      bool
	view          *api.ViewResponse
	// leaderlessCalls is how many views fail, as during an election.
	leaderlessCalls int32
	delay           time.Duration
	asked           atomic.Int32
}

func (a *answeringAgent) Describe(context.Context, *api.DescribeRequest) (*api.DescribeResponse, error) {
	return &api.DescribeResponse{
		AgentId:     a.id,
		PublicKey:   a.publicKey,
		ClusterName: "demo",
		ReportJson:  api.Encode(plan.Report{LogEmpty: a.logEmpty}),
	}, nil
}

func (a *answeringAgent) Enrol(context.Context, *api.Enrolment) (*api.EnrolResponse, error) {
	return &api.EnrolResponse{}, nil
}

func (a *answeringAgent) View(context.Context, *api.ViewRequest) (*api.ViewResponse, error) {
	call := a.asked.Add(1)
	time.Sleep(a.delay)
	if a.logEmpty || call <= a.leaderlessCalls {
		return nil, errors.New("the masters have no leader")
	}
	return cmp.Or(a.view, &api.ViewResponse{}), nil
}

func (a *answeringAgent) Admit(context.Context, *api.AdmitRequest) (*api.Enrolment, error) {
	a.asked.Add(1)
	return &api.Enrolment{}, nil
}

type answeringHost struct {
	*target
	daemon *answeringAgent
}

// newAnsweringHost is a member that the Clusterfile lists in its role. Only its agent, on loopback, is ever dialled.
func newAnsweringHost(t *testing.T, role plan.Role, address string) answeringHost {
	t.Helper()
	key, err := pki.NewKeyPair()
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || listenErr != nil {
		t.Fatal(err, listenErr)
	}
	h := answeringHost{&target{}, &answeringAgent{publicKey: key.Public}}
	h.Name, h.Address, h.Role = address, address, role
	h.entry = plan.Host{Role: role, Address: address, IP: netip.MustParseAddr(address)}
	h.info = api.AgentInfo{ClusterID: "c", ClusterName: "demo"}
	h.setID(pki.AgentID(key.Public))
	server := grpc.NewServer()
	api.RegisterHostServer(server, h.daemon)
	api.RegisterClusterServer(server, h.daemon)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	h.opening.Do(func() {
		h.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.close)
	return h
}

func (h answeringHost) setID(id string) { h.daemon.id, h.entry.ID, h.info.AgentID = id, id, id }

func sessionOf(hosts ...answeringHost) *Session {
	s := &Session{Config: Config{File: &clusterfile.File{Name: "demo"}}}
	for _, h := range hosts {
		s.targets = append(s.targets, h.target)
	}
	return s
}

func memberListAt(generation uint64, hosts ...plan.Host) pki.MemberList {
	return pki.NewMemberList(plan.Stamp{ClusterID: "c", Epoch: 1, Generation: generation}, hosts)
}

func TestAWorkerThatCallsItselfAMasterIsNotAsked(t *testing.T) {
	absent := plan.Host{ID: "absent", Role: plan.Master, IP: netip.MustParseAddr("192.0.2.3")}
	for name, lie := range map[string]func(w answeringHost){
		"in a newer roster": func(w answeringHost) {
			w.info.MemberList = memberListAt(99, plan.Host{ID: w.entry.ID, Role: plan.Master, IP: w.entry.IP})
		},
		"by taking the ID of a master that the file lacks": func(w answeringHost) { w.info.AgentID = absent.ID },
	} {
		t.Run(name, func(t *testing.T) {
			w, m := newAnsweringHost(t, plan.Worker, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
			m.daemon.delay = 50 * time.Millisecond
			m.info.MemberList = memberListAt(1, w.entry, m.entry, absent)
			w.info.MemberList = m.info.MemberList
			lie(w)
			s := sessionOf(w, m)
			if memberList := s.newestMemberList(nil); memberList.Generation != 1 {
				t.Errorf("the worker's roster was taken: %+v", memberList)
			}
			if v, err := s.awaitView(t.Context()); err != nil || v.gateway != m.target || w.daemon.asked.Load() > 0 {
				t.Errorf("the worker got %d call(s): %v", w.daemon.asked.Load(), err)
			}
		})
	}
}

func TestWorkersAloneShowAClusterButNoMaster(t *testing.T) {
	w, fresh := newAnsweringHost(t, plan.Worker, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
	w.info.MemberList, fresh.info = memberListAt(5, plan.Host{ID: w.entry.ID, Role: plan.Master, IP: w.entry.IP}), api.AgentInfo{}
	s := sessionOf(w, fresh)
	if memberList := s.newestMemberList(nil); memberList.Generation == 0 {
		t.Error("a second cluster would be founded")
	}
	if _, err := s.awaitView(t.Context()); err == nil || w.daemon.asked.Load() > 0 {
		t.Errorf("the worker got %d call(s): %v", w.daemon.asked.Load(), err)
	}
}

func TestAMasterThatIsToBecomeAWorkerIsStillAsked(t *testing.T) {
	old, promoted := newAnsweringHost(t, plan.Master, "192.0.2.1"), newAnsweringHost(t, plan.Worker, "192.0.2.2")
	promoted.info.MemberList, old.Role, promoted.Role = memberListAt(1, old.entry, promoted.entry), plan.Worker, plan.Master
	old.info.MemberList = promoted.info.MemberList
	sessionOf(old, promoted).newestMemberList(nil)
	if !isMaster(old.target) || isMaster(promoted.target) {
		t.Error("the Clusterfile's roles were taken for the present ones")
	}
}

func TestAHostIsEnrolledOnlyUnderItsOwnID(t *testing.T) {
	w, m := newAnsweringHost(t, plan.Worker, "192.0.2.1"), newAnsweringHost(t, plan.Master, "192.0.2.2")
	if err := w.enrol(t.Context(), m.target, ""); err != nil {
		t.Fatal(err)
	}
	liar := newAnsweringHost(t, plan.Worker, "192.0.2.3")
	liar.daemon.id = m.entry.ID
	if err := liar.enrol(t.Context(), m.target, ""); err == nil || !strings.Contains(err.Error(), "--replace") || m.daemon.asked.Load() != 1 {
		t.Errorf("the master was asked %d times: %v", m.daemon.asked.Load(), err)
	}
}

func TestANewHostsIDIsThatOfItsKey(t *testing.T) {
	member := newAnsweringHost(t, plan.Master, "192.0.2.1")
	committed := plan.Spec{Hosts: []plan.Host{member.entry}}
	for name, c := range map[string]struct {
		lie     func(*answeringAgent)
		refusal string
	}{
		"its own":                      {func(*answeringAgent) {}, ""},
		"a random one":                 {func(a *answeringAgent) { a.id = pki.NewID() }, "not its own"},
		"a member's ID and public key": {func(a *answeringAgent) { a.id, a.publicKey = member.daemon.id, member.daemon.publicKey }, "not its own"},
	} {
		h := newAnsweringHost(t, plan.Worker, "192.0.2.2")
		h.info = api.AgentInfo{}
		c.lie(h.daemon)
		s := sessionOf(member, h)
		s.Progress = &noted{}
		wantError(t, name, s.placeAgents(t.Context(), committed), c.refusal)
	}
}

func TestARandomIDIsPinnedToItsOwnHostsKey(t *testing.T) {
	m, old, other := newAnsweringHost(
		t,
		plan.Master,
		"192.0.2.1",
	), newAnsweringHost(
		t,
		plan.Worker,
		"192.0.2.2",
	), newAnsweringHost(
		t,
		plan.Worker,
		"192.0.2.3",
	)
	old.setID(pki.NewID())
	committed, own := plan.Spec{Hosts: []plan.Host{m.entry, old.entry}}, pki.AgentID(old.daemon.publicKey)
	if err := sessionOf(m, old).placeAgents(t.Context(), committed); err != nil || old.entry.KeyID != own || m.entry.KeyID != "" {
		t.Errorf("at its own address: pinned %q, and %q for the master: %v", old.entry.KeyID, m.entry.KeyID, err)
	}

	ca, err := pki.NewAgentCA("c")
	wantError(t, "the authority", err, "")
	forged, err := pki.NewAgentCA("c")
	wantError(t, "the forged authority", err, "")
	m.info.CACert, other.info.CACert = ca.Cert, forged.Cert
	other.setID(old.entry.ID)
	show := func(issuer pki.CA, id, key string) error {
		other.info.Cert, err = issuer.IssueAgent("c", id, key)
		wantError(t, "the certificate", err, "")
		return sessionOf(m, other).placeAgents(t.Context(), committed)
	}
	wantError(t, "a forged certificate", show(forged, old.entry.ID, other.daemon.publicKey), "no certificate to show it")
	wantError(t, "another agent's certificate", show(ca, "other", other.daemon.publicKey), "no certificate to show it")
	if err := show(ca, old.entry.ID, old.daemon.publicKey); err != nil || other.entry.KeyID != own {
		t.Errorf("at another address, with the member's certificate: pinned %q: %v", other.entry.KeyID, err)
	}
}
