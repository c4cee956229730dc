package seeding

import (
	"context"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// pruningCloud notes the instances that it is to delete.
type pruningCloud struct {
	providers.Cloud
	acts chan string
}

func (c pruningCloud) Prune(_ context.Context, _ *clusterfile.File, names []string) error {
	c.acts <- "delete " + strings.Join(names, " ")
	return nil
}

// committingLeader notes each commit.
type committingLeader struct {
	api.UnimplementedClusterServer
	status plan.Status
	acts   chan string
}

func (l *committingLeader) View(context.Context, *api.ViewRequest) (*api.ViewResponse, error) {
	return &api.ViewResponse{StatusJson: api.Encode(l.status)}, nil
}

func (l *committingLeader) Apply(context.Context, *api.ApplyRequest) (*api.ApplyResponse, error) {
	l.acts <- "commit"
	return &api.ApplyResponse{}, nil
}

// serve gives a master that leads to it, on loopback.
func (l *committingLeader) serve(t *testing.T) *target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, master := grpc.NewServer(), &target{}
	api.RegisterClusterServer(server, l)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	master.opening.Do(func() {
		master.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(master.close)
	return master
}

// The leader deletes a dead worker's Node as soon as its removal is committed, and its pods then start elsewhere.
func TestAPrunedCloudWorkerThatIsCutOffLosesItsInstanceBeforeItsNode(t *testing.T) {
	for name, c := range map[string]struct {
		change func(worker *target, now *plan.Status)
		want   string
	}{
		"it is cut off":                    {func(*target, *plan.Status) {}, "delete demo-node-1, commit"},
		"it takes a login":                 {func(w *target, _ *plan.Status) { w.unreachable = nil }, "commit"},
		"it came back during the question": {func(_ *target, s *plan.Status) { s.Hosts[0].Unreachable = false }, "commit"},
		"the spec has changed meanwhile":   {func(_ *target, s *plan.Status) { s.Generation++ }, "commit"},
		"the cluster is paused":            {func(_ *target, s *plan.Status) { s.Paused = true }, "commit"},
		"it is a master":                   {func(w *target, _ *plan.Status) { w.Role = plan.Master }, "commit"},
	} {
		worker := &target{unreachable: ssh.ErrUnreachable}
		worker.Name, worker.Role, worker.Surplus = "demo-node-1", plan.Worker, true
		seen := func() plan.Status {
			return plan.Status{Generation: 1, Hosts: []plan.HostStatus{{Address: worker.Name, Unreachable: true}}}
		}
		leader := &committingLeader{status: seen(), acts: make(chan string, 2)}
		c.change(worker, &leader.status)
		s, account := sessionOf(), pruningCloud{acts: leader.acts}
		s.Progress, s.provider, s.cloud = &noted{}, account, account
		p := proposal{memberList: memberListAt(1), surplus: []*target{worker}, committed: view{
			gateway: leader.serve(t), status: seen(), spec: plan.Spec{Hosts: []plan.Host{{ID: "w1", Role: worker.Role, Address: worker.Name}}},
		}}
		_, _, _, err := s.carryOut(t.Context(), &p, ApplyOptions{Prune: true})
		close(leader.acts)
		var acts []string
		for act := range leader.acts {
			acts = append(acts, act)
		}
		if got := strings.Join(acts, ", "); err != nil || got != c.want {
			t.Errorf("%s: did %q, want %q: %v", name, got, c.want, err)
		}
	}
}

// The leader lets a host go once its agent has stopped, which is before its clean scripts begin.
func TestAPrunedHostIsDeletedOnlyAfterItsUninstall(t *testing.T) {
	acts := make(chan string, 2)
	w := newAnsweringHost(t, plan.Worker, "192.0.2.2").replies(t, reply{running: func(line string) {
		if strings.Contains(line, plan.LeaveUnit) {
			acts <- "await the uninstall"
		}
	}})
	s := sessionOf()
	s.provider = pruningCloud{acts: acts}
	wantError(t, "the prune", s.pruneProvider(t.Context(), plan.Status{}, []*target{w.target}), "")
	close(acts)
	if first, second := <-acts, <-acts; first != "await the uninstall" || second != "delete 192.0.2.2" {
		t.Errorf("did %q, and then %q", first, second)
	}
}
