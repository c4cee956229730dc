package simulation

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

var (
	errNotLeader = errors.New("leadership is lost")
	errNoQuorum  = errors.New("etcd does not answer")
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

func (w *world) raftMajority() int {
	voters := 0
	for _, votes := range w.group {
		if votes {
			voters++
		}
	}
	return plan.Majority(voters)
}

// electable reports whether a majority of voters would follow a machine.
func (w *world) electable(m *machine) bool {
	votes := count(w.machines, func(o *machine) bool { return w.group[o.ID] && m.talksTo(o) && o.logged <= m.logged })
	return w.group[m.ID] && m.logged == len(w.log)-1 && votes >= w.raftMajority()
}

func (w *world) elect(m *machine) {
	w.note("elected", "%s", m.NodeName)
	m.applied = m.logged
	w.leader = &leaderTerm{
		machine: m, began: m.clock(), health: plan.EtcdHealth{Unprobed: true},
		reports: map[string]planner.ReceivedReport{}, kubelets: map[string]kubeletProbe{}, retryAt: map[string]time.Time{},
	}
}

// runRaft lets a leader that is cut off linger, as one does until its lease ends.
func (w *world) runRaft() {
	switch t := w.leader; {
	case t == nil:
		if m := pick(w, w.machines); w.electable(m) {
			w.elect(m)
		}
	case w.electable(t.machine):
		t.replicate()
	case !w.mishap(50):
		w.leader = nil
	}
}

func (t *leaderTerm) replicate() {
	w := t.world
	for _, m := range w.machines {
		if _, member := w.group[m.ID]; member && t.talksTo(m) {
			m.logged = len(w.log) - 1
			if m == t.machine || !w.mishap(50) {
				m.applied = m.logged
			}
		}
	}
}

// append may end the leader term, and then the leader never learns whether the entry committed.
func (t *leaderTerm) append(entry func() (fsm.State, error)) error {
	w := t.world
	if w.leader != t || !w.electable(t.machine) || w.mishap(2) {
		w.leader = nil
		return errNotLeader
	}
	next, err := entry()
	if err != nil {
		return err
	}
	w.log = append(w.log, sometimesStored(w, next))
	w.followSpec()
	t.replicate()
	if w.mishap(2) {
		w.note("outcome unknown", "entry %d", len(w.log)-1)
		w.leader = nil
		return errNotLeader
	}
	return nil
}

func (t *leaderTerm) commit(c fsm.Change) error {
	w := t.world
	return t.append(func() (fsm.State, error) {
		next, err := w.state().Apply(sometimesStored(w, fsm.Stored{Change: c}).Change)
		if err == nil {
			w.checkChange(c, next)
		}
		return next, err
	})
}

func (t *leaderTerm) look() *planner.Desired {
	if w := t.world; t.lookedAt != len(w.log) || (w.flaw == awaitsAnyTime && t.seesFarOffRepair()) {
		t.desired, t.lookedAt = planner.NewDesired(t.misread(w.state())), len(w.log)
	}
	return t.desired
}

func (t *leaderTerm) hear(id string, report plan.Report) {
	// The last probe was of another kubelet.
	if started := report.KubeletStarted; !started.IsZero() && !started.Equal(t.reports[id].Report.KubeletStarted) {
		h, _ := t.world.state().Spec.Host(id)
		delete(t.kubelets, h.NodeName)
	}
	t.reports[id] = planner.ReceivedReport{Report: report, At: t.clock()}
}

func (t *leaderTerm) observe() planner.Observed {
	w := t.world
	o := t.misobserve(planner.Observed{
		Now: t.clock(), Since: t.began, Leader: t.ID, Reports: t.reports, Raft: maps.Clone(w.group),
		Nodes: t.nodes, NotReadySince: t.notReady, Kubelets: t.unreachedKubelets(), Etcd: t.health,
	})
	o.DNS = t.nodes[t.NodeName].Ready && w.installed["CoreDNS"]
	o.NotReadySince = planner.TrackNotReady(w.state(), o)
	t.notReady = o.NotReadySince
	return o
}

func (t *leaderTerm) pollNodes() {
	w := t.world
	t.nodes = nil
	if !w.state().APIOpen || t.made[plan.WriteControlPlane] == "" || !w.apiAnswers(t.machine) {
		return
	}
	t.nodes = map[string]planner.Node{}
	for _, m := range w.machines {
		if n, registered := w.nodes[m.NodeName]; registered {
			n.Cordoned = w.cordoned[m.NodeName]
			t.nodes[m.NodeName] = n.Node
		}
	}
}

// watch mirrors the coordinator's watches of the Nodes, the kubelets and etcd.
func (t *leaderTerm) watch() {
	w := t.world
	t.pollNodes()
	if t.nodes != nil {
		w.each(t.probeKubelet)
	}
	t.probeEtcd()
}

// lead decides again and again with no news, so it has to come to rest.
func (w *world) lead() {
	t := w.leader
	if t == nil {
		return
	}
	if delayed := t.delayed; delayed != nil {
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
		state, o := w.state(), t.observe()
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
		if t.commit(change) != nil {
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
			err = t.commit(fsm.FinishTask{Kind: task.Kind, Digest: task.Digest})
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

func (t *leaderTerm) runTask(state fsm.State, task planner.Task) error {
	w, id := t.world, task.Host.ID
	switch task.Kind {
	case plan.AddRaftMember, plan.PromoteRaftMember, plan.RemoveRaftMember:
		return t.append(func() (fsm.State, error) {
			w.group[id] = task.Kind == plan.PromoteRaftMember
			if task.Kind == plan.RemoveRaftMember {
				delete(w.group, id)
			}
			return w.state(), nil
		})
	case plan.HandOver:
		heir := w.machine(id)
		if heir == nil || !t.talksTo(heir) || !w.electable(heir) {
			return errors.New("the transfer timed out")
		}
		w.elect(heir)
		return nil
	case plan.CreatePKI:
		return t.commit(fsm.OpenPKI{KubernetesCA: "the CA of " + t.ID})
	case plan.IdentifyEtcd, plan.AddEtcdLearner, plan.PromoteEtcdMember, plan.RemoveEtcdMember, plan.DetachEtcdMember:
		return t.runEtcdTask(state, task)
	case plan.CompactEtcd, plan.DefragmentEtcd, plan.DisarmEtcd:
		return t.runEtcdUpkeep(state, task)
	}
	if !w.apiAnswers(t.machine) {
		return errNoQuorum
	}
	name := task.Host.NodeName
	if _, registered := w.nodes[name]; name != "" && !registered {
		return errors.New("no such Node")
	}
	defer t.pollNodes()
	switch task.Kind {
	case plan.ApplyAddon:
		w.installed[task.Addon.Name] = true
		return t.commit(state.RecordAddon(task.Addon.Name, fsm.AddonRecord{Digest: task.Addon.Digest, Ready: true}))
	case plan.BackUp:
		if w.mishap(30) {
			return errors.New("the disk has no room for the backup")
		}
		w.backUp()
	case plan.LabelNode:
		n := w.nodes[name]
		n.LabelsAndTaints = task.LabelsAndTaints
		w.nodes[name] = n
		return t.commit(fsm.SetLabels{HostID: id, LabelsAndTaints: task.LabelsAndTaints})
	case plan.DeleteNode:
		delete(w.nodes, name)
		delete(w.cordoned, name)
	case plan.DeleteStaleNodes, plan.DeleteDroppedNodes:
		for name := range w.nodes {
			stale := task.Kind == plan.DeleteStaleNodes || slices.Contains(state.DroppedNodes, name)
			if stale && !slices.ContainsFunc(w.state().Spec.Hosts, func(h plan.Host) bool { return h.NodeName == name }) {
				delete(w.nodes, name)
				delete(w.cordoned, name)
			}
		}
	case plan.CordonNode, plan.UncordonNode:
		w.cordoned[name] = task.Kind == plan.CordonNode
	case plan.DrainNode:
		w.cordoned[name] = true
		if w.mishap(50) {
			return errors.New("a budget refuses an eviction")
		}
		return t.commit(state.Advance(task.Host.ID, fsm.Drained))
	}
	return nil
}

func (t *leaderTerm) runEtcdTask(state fsm.State, task planner.Task) (err error) {
	w, c := t.world, t.world.etcd
	if !c.quorate(t.side) {
		return errNoQuorum
	}
	if task.Kind != plan.IdentifyEtcd && c.id() != state.EtcdClusterID {
		return errors.New("etcd answers as another cluster")
	}
	member := state.EtcdMembers[task.Host.ID]
	switch task.Kind {
	case plan.IdentifyEtcd:
		found := fsm.RecordEtcd{ClusterID: c.id(), MemberIDs: map[string]uint64{}}
		for _, h := range state.Spec.Masters() {
			found.MemberIDs[h.ID] = 0
			if c.memberAt(h.IP) != nil {
				found.MemberIDs[h.ID] = c.memberAt(h.IP).id
			}
		}
		return t.commit(found)
	case plan.AddEtcdLearner:
		peers := slices.DeleteFunc(state.Spec.Masters(), func(h plan.Host) bool { return h.ID != task.Host.ID && c.memberAt(h.IP) == nil })
		member.Status, member.InitialCluster = fsm.MemberLearner, plan.InitialCluster(peers)
		member.MemberID, err = c.addLearner(t.machine, task.Host)
	case plan.PromoteEtcdMember:
		member.Status, err = fsm.MemberVoter, c.promote(t.machine, member.MemberID)
	case plan.DetachEtcdMember:
		if member := c.memberAt(task.Host.IP); member != nil {
			if err := c.remove(t.machine, member.id, plan.MayDetachEtcdMember, skipsDetachCheck); err != nil {
				return err
			}
		}
		return t.commit(state.Advance(task.Host.ID, fsm.Detached))
	default:
		err = c.remove(t.machine, member.MemberID, plan.MayRemoveEtcdMember, skipsRemovalCheck)
		member = member.Vacated()
	}
	if err != nil {
		return err
	}
	if w.mishap(15) {
		w.note("killed mid-task", "%s in %s", t.NodeName, task.Kind)
		t.killAgent()
	}
	return t.commit(fsm.SetEtcdMember{HostID: task.Host.ID, Member: member})
}
