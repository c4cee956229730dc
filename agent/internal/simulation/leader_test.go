package simulation

import (
	"context"
	"maps"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// leaderTerm mirrors the coordinator's: one spell of leadership, and what it has heard.
type leaderTerm struct {
	*machine
	began    time.Time
	reports  map[string]planner.ReceivedReport
	nodes    map[string]planner.Node
	kubelets map[string]kubeletProbe
	health   plan.EtcdHealth
	notReady map[string]time.Time
	retryAt  map[string]time.Time
	// desired is that of a log with lookedAt entries.
	desired  *planner.Desired
	lookedAt int
	// delayed is a decision that the operator's commits, or faults, may overtake.
	delayed func() bool
	// decidedAt is the time of the last decision, by the wall clock, and idle means that it was empty.
	decidedAt time.Time
	idle      bool
}

func (t *leaderTerm) look() *planner.Desired {
	w := t.world
	if t.lookedAt != len(w.log) || (w.flaw == awaitsAnyTime && t.seesFarOffRepair()) {
		t.desired, t.lookedAt = planner.NewDesired(t.misread(w.state())), len(w.log)
	}
	return t.desired
}

func (t *leaderTerm) hear(id string, report plan.Report) {
	// The last probe was of another kubelet.
	started := report.KubeletStarted
	if !started.IsZero() && !started.Equal(t.reports[id].Report.KubeletStarted) {
		h, _ := t.world.state().Spec.Host(id)
		delete(t.kubelets, h.NodeName)
	}
	t.reports[id] = planner.ReceivedReport{Report: report, At: t.clock()}
}

func (t *leaderTerm) Observed() planner.Observed {
	w := t.world
	o := t.misobserve(planner.Observed{
		Now: t.clock(), Since: t.began, Leader: t.ID, Reports: t.reports, Raft: maps.Clone(w.group),
		Nodes: t.nodes, NotReadySince: t.notReady, Kubelets: t.unreachedKubelets(), Etcd: t.health,
	})
	o.DNS = t.nodes[t.NodeName].Ready && w.installed["coredns"]
	o.NotReadySince = planner.TrackNotReady(w.state(), o)
	t.notReady = o.NotReadySince
	return o
}

func (t *leaderTerm) pollNodes() {
	w := t.world
	t.nodes = nil
	if !w.state().APIOpen || !t.hasAdminConfig || !w.apiAnswers(t.machine) {
		return
	}
	t.nodes = w.listNodes()
}

// watch mirrors the coordinator's watches of the Nodes, the kubelets and etcd.
func (t *leaderTerm) watch() {
	w := t.world
	t.pollNodes()
	if t.nodes != nil {
		w.each(t.probeKubelet)
	}
	t.health = plan.EtcdHealth{Unprobed: true}
	if w.state().APIOpen {
		t.ProbeEtcd(context.Background(), w.state())
	}
}

// lead decides again and again with no news, so it has to come to rest.
func (w *world) lead() {
	t := w.leader
	if t == nil {
		return
	}
	delayed := t.delayed
	if delayed != nil {
		t.delayed = nil
		delayed()
	}
	if !w.mishap(20) {
		t.watch()
	}
	// Most of the calm is waiting, in which a decision now and then is enough.
	if !w.stormy && t.idle && t.lookedAt == len(w.log) && t.clock().Sub(t.decidedAt).Abs() < 3*tick {
		return
	}
	for round := 0; w.leader == t; round++ {
		w.require(round < 100, converges, "the leader decides without end")
		state, o := w.state(), t.Observed()
		d := t.look().Decide(o)
		t.decidedAt, t.idle = o.Now, len(d.Changes)+len(d.Tasks) == 0
		w.checkDecision(state, o, d)
		if w.mishap(15) {
			t.delayed = func() bool { return t.carryOut(state, d) }
			return
		}
		if !t.carryOut(state, d) {
			return
		}
	}
}

func (t *leaderTerm) carryOut(state fsm.State, d planner.Decision) (again bool) {
	w := t.world
	for _, change := range d.Changes {
		if t.Commit(change) != nil {
			return false
		}
	}
	for _, task := range d.Tasks {
		key := task.String()
		if w.now.Before(t.retryAt[key]) {
			continue
		}
		var err error
		w.ourAct(string(task.Kind), func() { err = t.runTask(state, task) })
		if err == nil && task.Digest != "" {
			err = t.Commit(fsm.FinishTask{Kind: task.Kind, Digest: task.Digest})
		}
		if err != nil {
			t.retryAt[key] = w.now.Add(3 * tick)
			w.note("task failed", "%s %s: %v", task.Kind, task.Host.NodeName, err)
		} else {
			w.note(string(task.Kind), "%s", task.Host.NodeName)
		}
		return true
	}
	return len(d.Changes) > 0
}
