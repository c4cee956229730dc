package coordinator

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"time"
	_ "time/tzdata" // a zone is to mean the same on every laptop and host

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	pollWhileSettling = 250 * time.Millisecond
	pollWhenReady     = 2 * time.Second
	pollDeadline      = 8 * time.Second
	// fullDiskEventInterval keeps one host from filling the leader's history.
	fullDiskEventInterval = time.Hour
)

// kubernetesView is what a leader reads from the API.
type kubernetesView interface {
	Nodes(context.Context) (map[string]planner.Node, error)
	DNSAnswers(ctx context.Context, service netip.Addr, domain string) bool
	ReachKubelet(ctx context.Context, node string) error
}

func connectKubernetes() (kubernetesView, error) { return kube.Connect() }

func (t *leaderTerm) Observed() planner.Observed {
	members, windowOpen := t.raftMembers(), inWindow(t.State().Spec.Window)
	t.mu.Lock()
	defer t.mu.Unlock()
	return planner.Observed{
		Now: time.Now(), Since: t.since, Leader: t.config.Mesh.Self().ID, Raft: members,
		Reports: maps.Clone(t.reports), Nodes: maps.Clone(t.nodes), NotReadySince: t.notReady, DNS: t.dns,
		TaskFailure: t.failure, TasksLack: t.tasksLack(), Kubelets: t.unreachedKubelets(), Etcd: t.etcd,
		WindowClosed: !windowOpen, Conditions: t.controllerConditions.read(), OtherFormats: t.config.Mesh.OtherFormats(),
		Drift: t.drifted,
	}
}

func inWindow(w plan.Window) bool {
	if w.Duration == 0 {
		return true
	}
	zone, err := time.LoadLocation(w.TimeZone)
	return err == nil && w.Open(time.Now().In(zone))
}

// summarize reads the reports before the state, so that no host seems to be ahead of the log.
func (t *leaderTerm) summarize() (fsm.State, plan.Status) {
	o := t.Observed()
	desired := t.Desired()
	return desired.Committed(), desired.Summarize(o)
}

// observeNotReady is observed, and also brings the record of NotReady Nodes up to date.
func (t *leaderTerm) observeNotReady(state fsm.State) planner.Observed {
	o := t.Observed()
	o.NotReadySince = planner.TrackNotReady(state, o)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notReady = o.NotReadySince
	return o
}

func (t *leaderTerm) hear(id string, report plan.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !reflect.DeepEqual(t.reports[id].Report, report) {
		t.nudge()
	}
	// The last probe was of another kubelet.
	if started := report.KubeletStarted; !started.IsZero() && !started.Equal(t.reports[id].Report.KubeletStarted) {
		h, _ := t.State().Spec.Host(id)
		delete(t.kubelets, h.NodeName)
	}
	t.reports[id] = planner.ReceivedReport{Report: report, At: time.Now()}
	t.noteFullDisk(id, report.FullDisk)
}

// noteFullDisk records an event for a host that may have no room for its own. The caller holds t.mu.
func (t *leaderTerm) noteFullDisk(id, dir string) {
	if dir == "" || time.Since(t.fullDisks[id]) < fullDiskEventInterval {
		return
	}
	t.fullDisks[id] = time.Now()
	h, _ := t.State().Spec.Host(id)
	t.config.HostHistory.Event(plan.Event{
		Kind: plan.EventFailure, Host: h.Address, Text: fmt.Sprintf("the disk that holds %.200q is full", dir),
	})
}

func (t *leaderTerm) nudge() { sleep.Wake(t.wake) }

// watchKubernetes keeps the Nodes and DNS in view from when the API opens.
func (t *leaderTerm) watchKubernetes(ctx context.Context) {
	for ctx.Err() == nil {
		interval, began := pollWhileSettling, time.Now()
		if state := t.State(); !state.APIOpen {
			t.noteNodes(began, nil, false)
		} else if t.pollKubernetes(ctx, state.Spec) {
			interval = pollWhenReady
		}
		sleep.For(ctx, max(interval, min(time.Since(began), pollWhenReady)))
	}
}

// pollKubernetes reports whether all is ready. What cannot be read counts as not ready.
func (t *leaderTerm) pollKubernetes(ctx context.Context, spec plan.Spec) bool {
	ctx, cancel := context.WithTimeout(ctx, pollDeadline)
	defer cancel()
	var nodes map[string]planner.Node
	asked := time.Now()
	client, err := t.kubernetes()
	if err == nil {
		nodes, err = client.Nodes(ctx)
	}
	if err != nil {
		t.config.Log.Debug("the Nodes cannot be read", "error", err)
	}
	// Until this host is Ready, it has no route to a Service.
	dns := nodes[t.config.Mesh.Self().NodeName].Ready && client.DNSAnswers(ctx, spec.Network.DNSAddress(), spec.DNS.ClusterDomain())
	// The leader term owns the map once it is noted.
	defer t.noteNodes(asked, nodes, dns)
	return dns && lists.All(spec.Hosts, func(h plan.Host) bool { return nodes[h.NodeName].Ready || h.Maintenance })
}

// noteNodes drops a list that is older than a change of our own.
func (t *leaderTerm) noteNodes(asked time.Time, nodes map[string]planner.Node, dns bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if asked.Before(t.nodesAt) && nodes != nil && t.nodes != nil {
		nodes = t.nodes
	}
	if dns != t.dns || !reflect.DeepEqual(nodes, t.nodes) {
		t.nudge()
	}
	t.nodes, t.dns = nodes, dns
}

func (t *leaderTerm) NoteNode(name string, node *planner.Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.nodes[name]; known && node != nil {
		t.nodes[name] = *node
	} else {
		delete(t.nodes, name)
	}
	t.nodesAt = time.Now()
}

// listenAnew gives hosts that are just being added the time to report.
func (t *leaderTerm) listenAnew() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.since = time.Now()
}
