package tasks

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// fakeLeader applies each change at once, as raft would after storing it.
type fakeLeader struct {
	t     *testing.T
	mu    sync.Mutex
	state fsm.State
	// runner has the fakes that a test has given it.
	runner  Runner
	nodes   map[string]planner.Node
	repairs []string
}

// newLeader leads this many masters, named m1 and so on.
func newLeader(t *testing.T, masters int) *fakeLeader {
	l := &fakeLeader{t: t, nodes: map[string]planner.Node{}}
	l.runner.Leader = l
	spec := plan.Spec{
		Name:    "test",
		Image:   plan.Image{Reference: "kubernetes:v1.34.3", Kubernetes: "v1.34.3"},
		Network: plan.Network{PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22")},
	}
	for n := 1; n <= masters; n++ {
		name, ip := fmt.Sprint("m", n), netip.AddrFrom4([4]byte{192, 0, 2, byte(n)})
		spec.Hosts = append(spec.Hosts, plan.Host{ID: name, NodeName: name, Role: plan.Master, Address: ip.String(), IP: ip})
	}
	must(t, l.Commit(fsm.Bootstrap("cluster")))
	must(t, l.Commit(fsm.SetSpec{Spec: spec}))
	return l
}

var (
	ranMu sync.Mutex
	ran   = map[plan.TaskKind]bool{}
)

func (l *fakeLeader) run(task planner.Task) error { return l.runFrom(l.State(), task) }

func (l *fakeLeader) runFrom(state fsm.State, task planner.Task) error {
	err := l.runner.Run(l.t.Context(), state, task)
	ranMu.Lock()
	defer ranMu.Unlock()
	ran[task.Kind] = ran[task.Kind] || err == nil
	return err
}

// TestMain fails a whole run in which some task has never succeeded.
func TestMain(m *testing.M) {
	code := m.Run()
	whole := flag.Lookup("test.run").Value.String()+flag.Lookup("test.list").Value.String()+flag.Lookup("test.skip").Value.String() == ""
	for kind := range definitions {
		if whole && !ran[kind] {
			fmt.Println("no test has seen the task", kind, "succeed")
			code = 1
		}
	}
	os.Exit(code)
}

func (l *fakeLeader) State() fsm.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

func (l *fakeLeader) Observed() planner.Observed {
	return planner.Observed{Leader: "m1", Nodes: l.nodes}
}

func (l *fakeLeader) Commit(change fsm.Change) error {
	var stored fsm.Stored
	must(l.t, json.Unmarshal(api.Encode(fsm.Stored{Change: change}), &stored))
	l.mu.Lock()
	defer l.mu.Unlock()
	next, err := l.state.Apply(stored.Change)
	if err == nil {
		l.state = next
	}
	return err
}

func (l *fakeLeader) CommitWithEvent(change fsm.Change, _ plan.Event) error { return l.Commit(change) }

func (l *fakeLeader) NoteNode(name string, node *planner.Node) {
	delete(l.nodes, name)
	if node != nil {
		l.nodes[name] = *node
	}
}

func (l *fakeLeader) NoteRepair(text string) { l.repairs = append(l.repairs, text) }

func (l *fakeLeader) ProbeEtcd(ctx context.Context, state fsm.State) plan.EtcdHealth {
	client, err := l.runner.Etcd(state.EtcdVoters())
	must(l.t, err)
	defer client.Close()
	return client.Health(ctx, state.EtcdVoters(), planner.EtcdQuota(state.Spec))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
