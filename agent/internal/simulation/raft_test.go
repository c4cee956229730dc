package simulation

import (
	"errors"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

var errNotLeader = errors.New("leadership is lost")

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
	t := w.leader
	switch {
	case t == nil:
		m := pick(w, w.machines)
		if w.electable(m) {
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
		_, member := w.group[m.ID]
		if member && t.talksTo(m) {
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

func (t *leaderTerm) Commit(c fsm.Change) error {
	w := t.world
	return t.append(func() (fsm.State, error) {
		next, err := w.state().Apply(sometimesStored(w, fsm.Stored{Change: c}).Change)
		if err == nil {
			w.checkChange(c, next)
		}
		return next, err
	})
}

func (t *leaderTerm) changeGroup(task planner.Task) error {
	w := t.world
	return t.append(func() (fsm.State, error) {
		w.group[task.Host.ID] = task.Kind == plan.PromoteRaftMember
		if task.Kind == plan.RemoveRaftMember {
			delete(w.group, task.Host.ID)
		}
		return w.state(), nil
	})
}

func (t *leaderTerm) handOver(heir *machine) error {
	if heir == nil || !t.talksTo(heir) || !t.world.electable(heir) {
		return errors.New("the transfer timed out")
	}
	t.world.elect(heir)
	return nil
}
