package autoscale

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// scene is both the leader and the cloud of a cluster with one master, whose hosts converge at once.
type scene struct {
	t     *testing.T
	state fsm.State
	o     planner.Observed
	// calls lists what the cloud was asked, and refusal is its answer.
	calls   []string
	refusal error
	kept    string
	joins   bool
	scaler  *scaler
}

func newScene(t *testing.T, workers ...string) *scene {
	s := &scene{t: t, o: planner.Observed{
		Now: time.Now(), Leader: "m1", Nodes: map[string]planner.Node{}, Reports: map[string]planner.ReceivedReport{},
	}}
	spec := plan.Spec{
		Name: "c", Image: plan.Image{Kubernetes: "v1.34.3"},
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"), Plugin: plan.PluginFlannel,
		},
		Cloud: plan.Cloud{RAMRole: "masters", ReplaceAfter: time.Minute},
	}
	spec.Cloud.Scale.Min = 1
	for i, name := range append([]string{"m1"}, workers...) {
		h := plan.Host{ID: name, Address: name, NodeName: name, Role: plan.Worker, IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		if i == 0 {
			h.Role = plan.Master
		}
		spec.Hosts = append(spec.Hosts, h)
		s.hear(name, plan.Report{AppliedGeneration: 1})
	}
	for _, change := range []fsm.Change{fsm.Bootstrap("c"), fsm.SetSpec{Spec: spec}, fsm.OpenPKI{KubernetesCA: "CA"}, fsm.OpenAPI(true)} {
		s.must(s.Commit(change))
	}
	s.beginTerm()
	return s
}

func (s *scene) beginTerm() {
	noDemand := func(context.Context, plan.Spec) (planner.Demand, error) { return planner.Demand{}, nil }
	s.scaler, s.joins = &scaler{Leader: s, cloud: s, demand: noDemand, made: map[string]bool{}}, false
	s.must(s.scaler.reconcile(s.t.Context()))
}

func (s *scene) hear(id string, report plan.Report) {
	s.o.Reports[id], s.o.Nodes[id] = planner.ReceivedReport{Report: report, At: s.o.Now}, planner.Node{Ready: true}
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// want reconciles once.
func (s *scene) want(warning string, calls ...string) {
	s.t.Helper()
	s.calls = nil
	err := s.scaler.reconcile(s.t.Context())
	if !slices.Equal(s.calls, calls) || (err == nil) != (warning == "") || (err != nil && !strings.Contains(err.Error(), warning)) {
		s.t.Fatalf("did %q and warned of %v; want %q and %q", s.calls, err, calls, warning)
	}
}

func (s *scene) State() fsm.State           { return s.state }
func (s *scene) Desired() *planner.Desired  { return planner.NewDesired(s.state) }
func (s *scene) Observed() planner.Observed { return s.o }

func (s *scene) Commit(change fsm.Change) (err error) {
	s.state, err = s.state.Apply(change)
	return err
}

func (s *scene) CommitWithEvent(change fsm.Change, _ plan.Event) error { return s.Commit(change) }

func (s *scene) ServeJoins(context.Context) (func(), error) {
	s.joins = true
	return func() { s.joins = false }, nil
}

func (*scene) JoinScript(name string) (string, error) { return "join as " + name, nil }

func (*scene) Name() string { return "cloud" }

func (s *scene) call(text string) error {
	s.calls = append(s.calls, text)
	return s.refusal
}

func (s *scene) Create(_ context.Context, _ plan.Spec, scripts map[string]string) error {
	for name, script := range scripts {
		if _, pending := s.state.PendingInstances[name]; !pending || !s.joins || script != "join as "+name {
			s.t.Errorf("%s is made before it could enrol, with %q", name, script)
		}
	}
	return s.call(fmt.Sprint("create ", len(scripts)))
}

func (s *scene) Delete(_ context.Context, _ plan.Spec, names ...string) error {
	return s.call(fmt.Sprint("delete ", len(names)))
}

func (s *scene) KeepDataDisks(_ context.Context, _ plan.Spec, name string) error {
	return s.call("keep the disks of " + name)
}

func (s *scene) DescribeKeptDisks(context.Context, plan.Spec) (string, error) { return s.kept, nil }

func TestAMissingWorkerIsMadeOnceInATermAndDeletedIfItNeverEnrols(t *testing.T) {
	s := newScene(t)
	s.refusal = errors.New("no stock")
	s.want("cloud: no stock", "create 1")
	s.refusal = nil
	s.want("", "create 1")
	s.want("")
	s.beginTerm()
	s.want("", "create 1")

	s.o.Now = s.o.Now.Add(fsm.JoinTimeout + time.Second)
	s.refusal = errors.New("throttled")
	s.want("throttled", "delete 1")
	if len(s.state.Retired) != 1 {
		t.Fatalf("an instance that was not deleted is forgotten: %q", s.state.Retired)
	}
	s.refusal = nil
	s.must(s.Commit(fsm.SetPaused(true)))
	s.want("")
	s.must(s.Commit(fsm.SetPaused(false)))
	s.want("", "delete 1", "create 1")
	if len(s.state.Retired) != 0 {
		t.Errorf("%q are still to be deleted", s.state.Retired)
	}
}

func TestADeadWorkerStaysUntilItsDisksAreSureToOutliveIt(t *testing.T) {
	s := newScene(t, "w1")
	pass := func(d time.Duration) {
		s.o.Now = s.o.Now.Add(d)
		s.hear("m1", plan.Report{AppliedGeneration: 1})
	}
	leaves := func() bool { return s.state.Spec.Hosts[1].Leaves() }
	s.o.Nodes["w1"] = planner.Node{}
	pass(time.Minute)
	s.want("")
	pass(time.Minute)
	s.refusal = errors.New("forbidden")
	s.want("forbidden", "keep the disks of w1")
	if leaves() {
		t.Fatal("it is removed with its disks")
	}
	s.refusal, s.kept, s.scaler.disksListed = nil, "d-1 is kept", time.Time{}
	s.want("cloud: d-1 is kept", "keep the disks of w1")
	if !leaves() {
		t.Error("it stays")
	}
}

func TestAWorkersPauseIsCommitted(t *testing.T) {
	s := newScene(t, "w1")
	for _, paused := range []bool{true, false} {
		s.hear("w1", plan.Report{Paused: paused})
		s.must(recordPauses(s)(t.Context()))
		if slices.Contains(s.state.PausedWorkers, "w1") != paused {
			t.Errorf("it reports paused: %t, and the state has %q", paused, s.state.PausedWorkers)
		}
	}
}
