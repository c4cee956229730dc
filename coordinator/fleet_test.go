package coordinator

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// fleet is a real leader, with raft and Bolt, whose workers and Kubernetes are stand-ins. The workers
// call the leader's handlers directly. The master never reports, so no task that needs kubeadm is due.
type fleet struct {
	*testHost
	spec plan.Spec
	// stepTime is how long a worker takes for each step of its plan.
	stepTime time.Duration
	// installed counts the workers that have carried out their last plan.
	installed, reports, bytesSent, memberListsSent atomic.Int64
	workers                                        sync.WaitGroup
}

func newFleet(t *testing.T, hosts int, stepTime time.Duration) *fleet {
	f := &fleet{testHost: bootstrap(t, 1)[0], stepTime: stepTime}
	// The commit that opens the API orders this before the leader's first use of it.
	f.kubernetes = func() (kubernetesView, error) { return f, nil }
	f.spec = installSpec(f.testHost)
	for i := 1; i < hosts; i++ {
		ip := netip.AddrFrom4([4]byte{198, 18, byte(i >> 7), byte(2 * i)})
		f.spec.Hosts = append(f.spec.Hosts, plan.Host{
			ID:       pki.NewID(),
			KeyID:    pki.AgentID(f.key.Public),
			Role:     plan.Worker,
			Address:  ip.String(),
			IP:       ip,
			NodeName: fmt.Sprintf("worker-%04d", i),
			Facts:    plan.Facts{Arch: "amd64", CgroupDriver: "systemd"},
		})
	}
	return f
}

func (f *fleet) Nodes(context.Context) (map[string]planner.Node, error) {
	nodes := map[string]planner.Node{}
	for _, h := range f.spec.Hosts[:min(1+int(f.installed.Load()), len(f.spec.Hosts))] {
		nodes[h.NodeName] = planner.Node{Ready: true}
	}
	return nodes, nil
}

func (*fleet) DNSAnswers(context.Context, netip.Addr, string) bool { return true }

func (*fleet) ReachKubelet(context.Context, string) error { return nil }

// install returns once every worker has converged. They go on reporting until the test ends.
func (f *fleet) install(t *testing.T) {
	t.Cleanup(f.workers.Wait)
	must(t, f.apply(t.Context(), f.spec, 0))
	for _, h := range f.spec.Hosts[1:] {
		f.start(t, h)
	}
	last := f.spec.Hosts[len(f.spec.Hosts)-1].ID
	eventually(t, "the workers wait for the API", func() bool { return f.machine.state().Plans[last].Awaits == plan.BarrierAPI })
	must(t, f.commit(fsm.OpenAPI(true), attachments{}))
	eventually(t, "the workers are installed", func() bool { return int(f.installed.Load()) == len(f.spec.Hosts)-1 })
}

func (f *fleet) start(t *testing.T, h plan.Host) {
	f.workers.Go(func() {
		if err := f.work(t.Context(), h.ID); t.Context().Err() == nil {
			t.Errorf("%s: %v", h.NodeName, err)
		}
	})
}

// grow adds a worker amid the others, and returns once it has converged.
func (f *fleet) grow(t *testing.T) {
	before, installed := f.machine.state(), f.installed.Load()
	spec, ip := before.Spec, netip.MustParseAddr("198.18.0.3")
	added := plan.Host{
		ID:       "new",
		KeyID:    pki.AgentID(f.key.Public),
		Role:     plan.Worker,
		Address:  ip.String(),
		IP:       ip,
		NodeName: "new",
		Facts:    spec.Hosts[1].Facts,
	}
	spec.Hosts = append(slices.Clone(spec.Hosts), added)
	plan.SortHosts(spec.Hosts)
	must(t, f.apply(t.Context(), spec, before.Stamp.Generation))
	f.start(t, added)
	eventually(t, "the new worker is installed", func() bool { return f.installed.Load() > installed })
}

func (f *fleet) logBytes(t *testing.T) (size int) {
	for index := uint64(1); index <= f.raft.LastIndex(); index++ {
		var log raft.Log
		must(t, f.store.GetLog(index, &log))
		size += len(log.Data)
	}
	return size
}

// work acts as an agent does: it reports each step, and then every three seconds.
func (f *fleet) work(ctx context.Context, id string) error {
	enrolment, err := f.Cluster().Admit(ctx, &api.AdmitRequest{AgentId: id, PublicKey: f.key.Public})
	if err != nil {
		return err
	}
	f.bytesSent.Add(int64(len(enrolment.GetSignedMemberList())))
	var held plan.Plan
	var report plan.Report
	// Like an agent, it holds the member list of its enrolment.
	_, members := f.machine.directory()
	memberList := members.Stamp()
	for ctx.Err() == nil {
		wait := 3 * time.Second
		if next := len(report.Done); next < len(held.Steps) {
			report.Done, wait = append(report.Done, held.Steps[next].Kind), f.stepTime
		} else {
			report.Converged = true
			if len(held.Steps) > 0 && held.Awaits == "" && report.AppliedGeneration == 0 {
				report.AppliedGeneration = held.Stamp.Generation
				f.installed.Add(1)
			}
		}
		if _, err := f.relay(ctx, &api.RelayRequest{AgentId: id, ReportJson: api.Encode(report)}, false); err != nil {
			return err
		}
		f.reports.Add(1)
		waiting, cancel := context.WithTimeout(ctx, wait)
		news, err := f.awaitNews(waiting, &api.AdmitRequest{AgentId: id}, held.Stamp, memberList)
		cancel()
		if err == nil && news.GetPlanJson() != nil {
			held, err = api.Decode[plan.Plan](news.GetPlanJson())
			report.Stamp, report.Converged = held.Stamp, false
		}
		if err != nil {
			return err
		}
		if news.GetSignedMemberList() != nil {
			f.memberListsSent.Add(1)
			memberList.Generation++
		}
		f.bytesSent.Add(int64(len(news.GetPlanJson()) + len(news.GetSignedMemberList())))
	}
	return nil
}

func TestAnIdleClusterWritesNothing(t *testing.T) {
	t.Parallel()
	const hosts = 100
	f := newFleet(t, hosts, time.Millisecond)
	f.install(t)
	written, reports := f.raft.LastIndex(), f.reports.Load()
	eventually(t, "each worker reports twice", func() bool { return f.reports.Load() > reports+2*hosts })
	// The leader probes a few kubelets in each round, which may take longer than those reports.
	eventually(t, "the last worker is ready", func() bool { return f.view(t).Hosts[hosts-1].Ready })
	if now := f.raft.LastIndex(); now != written {
		t.Errorf("the log grew from %d to %d entries", written, now)
	}
}

func TestAddingAHostCostsNoMoreInALargeCluster(t *testing.T) {
	t.Parallel()
	var logged []int
	for _, hosts := range []int{5, 200} {
		f := newFleet(t, hosts, time.Millisecond)
		f.install(t)
		before, size := f.machine.state(), f.logBytes(t)
		f.grow(t)
		for id, p := range before.Plans {
			if now := f.machine.state().Plans[id]; now.Stamp != p.Stamp {
				t.Fatalf("of %d hosts, %s got a new plan", hosts, p.Host.NodeName)
			}
		}
		if told := f.memberListsSent.Load(); told > 40 {
			t.Errorf("of %d hosts, %d got a new roster", hosts, told)
		}
		logged = append(logged, f.logBytes(t)-size)
	}
	if logged[1] > logged[0]+16 {
		t.Errorf("the log grew by %v bytes", logged)
	}
}
