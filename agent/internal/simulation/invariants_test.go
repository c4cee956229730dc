package simulation

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

type invariant string

const (
	oneCluster      invariant = "one cluster only"
	quorumKept      invariant = "no etcd quorum is lost by our act"
	noWriteLost     invariant = "no acknowledged write is put at risk"
	noStalePlan     invariant = "no stale plan is run"
	noStaleSpec     invariant = "no stale spec is committed"
	withinBudget    invariant = "no budget is exceeded"
	readyIsTrue     invariant = "a cluster that is called ready works"
	badChangeStops  invariant = "settings that fail go no further"
	badChangeUndone invariant = "settings that fail are undone"
	waitsForDisk    invariant = "a host without its disk waits"
	liesGainNothing invariant = "a lying worker gains nothing"
	soundIsSpared   invariant = "no host that works is repaired"
	converges       invariant = "the cluster converges"
)

// violation ends a schedule, as a panic.
type violation struct {
	broken invariant
	detail string
}

func (w *world) require(holds bool, i invariant, detail string) {
	if !holds {
		w.violation = cmp.Or(w.violation, violation{i, detail})
		panic(w.violation)
	}
}

// attempt runs the world's goroutine, or an agent's, up to the first violation.
func (w *world) attempt(run func()) {
	defer func() {
		r := recover()
		if r != nil {
			w.violation = cmp.Or(w.violation, violation{"nothing panics", fmt.Sprintf("%v\n%s", r, debug.Stack())})
		}
	}()
	run()
}

// stopIfBroken ends the schedule at a violation in an agent's goroutine.
func (w *world) stopIfBroken() {
	if w.violation.broken != "" {
		panic(w.violation)
	}
}

// ourAct runs what an agent or the leader does, as opposed to a fault.
func (w *world) ourAct(what string, act func()) {
	had := w.etcd.available()
	act()
	w.require(!had || w.etcd.available() || w.etcd.givenUp(), quorumKept, what)
}

// checkEtcd holds that any quorum has every acknowledged write.
func (w *world) checkEtcd() {
	for side := range 2 {
		if w.etcd.quorate(side) && !w.etcd.givenUp() {
			whole := first(w.machines, func(m *machine) bool {
				return m.side == side && w.etcd.votes(m) && m.etcd.writes == w.etcd.acknowledged
			})
			w.require(whole != nil, noWriteLost, "etcd has a quorum that lacks a write")
		}
	}
}

// checkDecision holds that the leader begins no repair that the operator has forbidden.
func (w *world) checkDecision(s fsm.State, o planner.Observed, d planner.Decision) {
	for _, c := range d.Changes {
		restart, _ := c.(fsm.SetRepair)
		replacement, _ := c.(fsm.SetEtcdMember)
		if restart.Repair.Tries > 0 || replacement.Member.Status == fsm.MemberLeaving {
			w.require(!s.Paused && !s.Spec.ReportOnly, withinBudget, "a repair begins while repairs are off")
		}
	}
	for _, task := range d.Tasks {
		if task.Kind == plan.RemoveEtcdMember || task.Kind == plan.DetachEtcdMember || task.Kind == plan.AddEtcdLearner ||
			task.Kind == plan.PromoteEtcdMember {
			w.require(!s.Paused, withinBudget, "etcd's members change during a pause, led by "+o.Leader)
		}
	}
}

// checkChange sees each change before it is committed.
func (w *world) checkChange(change fsm.Change, next fsm.State) {
	s := w.state()
	w.require(s.KubernetesCA == "" || next.KubernetesCA == s.KubernetesCA, oneCluster, "the CAs are replaced")
	w.checkNoGain(next)
	switch c := change.(type) {
	case fsm.SetRepair:
		if c.Repair.Tries > 0 {
			w.note("restart ordered", "%+v", c)
			w.checkSlot(c.HostID)
			w.checkCause(c.HostID, "restarted")
		}
	case fsm.SetSlot:
		w.note("rollout slot "+string(c.Slot.Stage), "%s", c.HostID)
		h, _ := s.Spec.Host(c.HostID)
		if c.Slot.Stage == fsm.Changing && h.Role == plan.Master {
			w.checkSlot(h.ID)
		}
		id := c.HostID
		if c.Slot.Stage == fsm.Changing && s.Slots[id].Stage == fsm.Drained &&
			s.Plans[id].Image.Core != s.Spec.Image.Core {
			w.require(s.Done[plan.BackUp] == s.Spec.Image.Core, noWriteLost, "the upgrade of "+id+" begins with no backup")
		}
		m := w.machine(c.HostID)
		if m != nil && c.Slot.Stage == "" {
			w.checkSlotEnd(m)
		} else if s.Slots[c.HostID].Stage == "" && m != nil && m.Removal == "" {
			w.require(len(s.Rollbacks) == 0, badChangeStops, m.NodeName+" begins to change after a rollback")
		}
	case fsm.SetChore:
		w.checkChore(c)
	case fsm.RollBack:
		w.note("rolled back", "%s", c.HostID)
		w.checkCause(c.HostID, "rolled back")
	case fsm.OpenAPI:
		if !s.APIOpen && next.APIOpen {
			w.backUp()
		}
	case fsm.SeeNetwork:
		w.note("own network", "")
	case fsm.DropHost:
		w.note("dropped", "%s", c)
	case fsm.SetEtcdMember:
		id := c.HostID
		w.note("etcd member "+string(c.Member.Status), "%s, member %d", id, c.Member.MemberID)
		m := w.machine(id)
		if c.Member.Status == fsm.MemberLeaving && m != nil {
			w.require(!m.intact(), noWriteLost, m.NodeName+" is to leave etcd, and has its data")
		}
	case fsm.SetPlans:
		w.checkPlans(c)
	}
}

func (w *world) checkPlans(plans []plan.Plan) {
	s := w.state()
	for _, p := range plans {
		w.checkUpgrade(p)
		before, ran := plan.InputOf[plan.ControlPlaneInput](s.Plans[p.Host.ID], plan.WriteControlPlane)
		after, runs := plan.InputOf[plan.ControlPlaneInput](p, plan.WriteControlPlane)
		if !runs {
			delete(w.changing, p.Host.ID)
		} else if ran && s.APIOpen && before.Etcd == after.Etcd && before.Config != after.Config {
			w.note("control plane changed", "%s", p.Host.NodeName)
			// Without a rollout slot, only a control plane that does not serve may change.
			m, inSlot := w.machine(p.Host.ID), s.Slots[p.Host.ID].Stage == fsm.Changing
			_, rolledBack := s.Rollbacks[p.Host.ID]
			if !inSlot && !rolledBack && m != nil {
				w.note("fixed without a slot", "%s", m.NodeName)
				w.require(w.now.Sub(m.troubledAt) <= noticeTime, withinBudget, m.NodeName+" works, and is changed without a rollout slot")
				continue
			}
			w.require(!w.anotherChanges(p.Host.ID), withinBudget, p.Host.NodeName+" is changed while another master is")
			if m != nil && m.controlPlane != after.Config {
				w.changing[m.ID] = after.Config
			} else {
				delete(w.changing, p.Host.ID)
			}
		}
	}
}

// checkUpgrade holds that a host changes its programs only once it is drained, and a worker only after the masters.
func (w *world) checkUpgrade(p plan.Plan) {
	s := w.state()
	held := s.Plans[p.Host.ID]
	if !s.APIOpen || len(held.Steps) == 0 || held.Image.Core == p.Image.Core {
		return
	}
	w.note("upgraded", "%s", p.Host.NodeName)
	w.require(s.Slots[p.Host.ID].WasDrained, withinBudget, p.Host.NodeName+" is upgraded with its pods on it")
	for _, h := range s.Spec.Hosts {
		if h.ID != p.Host.ID && h.Removal == "" && p.Host.Role == plan.Worker {
			behind := h.Role == plan.Master && len(s.Plans[h.ID].Steps) > 0 &&
				w.releases.patchOf(s.Plans[h.ID].Image) < w.releases.patchOf(p.Image)
			w.require(!behind, withinBudget, p.Host.NodeName+" is upgraded before "+h.NodeName)
			idle := s.Slots[h.ID].Stage == "" || s.Slots[h.ID].Chore == fsm.ForMaintenance
			w.require(h.Role == plan.Master || idle, withinBudget, p.Host.NodeName+" is upgraded in the slot of "+h.NodeName)
		}
	}
}

func (w *world) anotherChanges(id string) bool {
	return count(w.state().Spec.Masters(), func(h plan.Host) bool { return h.ID != id && w.changing[h.ID] != "" }) > 0
}

// checkSlot holds that no other host of the role is disrupted. No simulated cluster has the workers for a second slot.
func (w *world) checkSlot(id string) {
	s := w.state()
	self, _ := s.Spec.Host(id)
	for _, h := range s.Spec.Hosts {
		repair := s.Repairs[h.ID]
		// A jump of the leader's clock ends a restart's time to settle.
		left := repair.Until.Sub(w.leader.decidedAt)
		if h.ID != id && h.Removal == "" && h.Role == self.Role &&
			(w.changing[h.ID] != "" || (repair.Tries > 0 && left > 0 && left < 3*time.Minute)) {
			w.require(false, withinBudget, fmt.Sprintf("%s is disrupted while %s is", self.NodeName, h.NodeName))
		}
	}
}

// intact reports whether a master has the data of a member.
func (m *machine) intact() bool {
	return m.data != nil && m.world.etcd.member(m.data.member) != nil
}
