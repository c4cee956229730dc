package simulation

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// event is a fault or an operator's edit. It reports whether it could happen.
type event struct {
	name   string
	weight int
	happen func(*machine) bool
}

func always(do func(*machine)) func(*machine) bool {
	return func(m *machine) bool { do(m); return true }
}

var events = []event{
	{"kill", 2, always((*machine).killAgent)},
	{"light a fuse", 2, always(func(m *machine) { m.fuse = 1 + m.world.random.IntN(3) })},
	{"power off", 3, always((*machine).powerOff)},
	{"power on", 4, always(func(m *machine) { m.world.each((*machine).powerOn) })},
	{"power cut", 1, always(func(m *machine) { m.world.each((*machine).powerOff); m.world.each((*machine).powerOn) })},
	{"partition", 2, always(func(m *machine) { m.side = 1 - m.side })},
	{"rejoin", 3, always(func(m *machine) { m.world.each(func(m *machine) { m.side = 0 }) })},
	{"depose", 2, always(func(m *machine) { m.world.leader = nil })},
	{"lose etcd data", 4, (*machine).loseData},
	{"kubeadm reset", 2, (*machine).reset},
	{"delete Node", 2, always(func(m *machine) { delete(m.world.nodes, m.NodeName) })},
	{"sicken", 2, always(func(m *machine) { m.sickness = 1 + m.world.random.IntN(3) })},
	{"stop kubelet", 1, always(func(m *machine) { m.kubelet = false })},
	{"drift", 2, (*machine).drift},
	{"re-image", 2, (*machine).reimage},
	{"replace", 3, func(m *machine) bool { return m.world.replace() }},
	{"add worker", 1, func(m *machine) bool { return m.world.addHost(plan.Worker) }},
	{"add master", 2, func(m *machine) bool { return m.world.addHost(plan.Master) }},
	{"remove host", 3, func(m *machine) bool { return m.depart(plan.Removed) }},
	{"demote", 1, func(m *machine) bool { return m.Role == plan.Master && m.depart(plan.Demoted) }},
	{"promote", 1, (*machine).promote},
	{"call off", 1, func(m *machine) bool { return m.Fate != "" && m.depart("") }},
	{"upgrade", 2, func(m *machine) bool { return m.world.upgrade() }},
	{"certSANS", 3, func(m *machine) bool { return m.world.editSANs(m.world.state()) }},
	{"stale apply", 1, func(m *machine) bool { return m.world.editSANs(pick(m.world, m.world.log)) }},
	{"kubelet flag", 2, func(m *machine) bool { return m.world.setKubeletFlag(pick(m.world, []string{badFlag, "a", "b"})) }},
	{"labels", 1, (*machine).editLabels},
	{"autoRepair", 1, func(m *machine) bool { return m.world.setReportOnly(!m.world.state().Spec.ReportOnly) }},
	{"pause", 1, func(m *machine) bool { return m.world.setPaused(true) }},
	{"pause here", 1, always(func(m *machine) { m.pausedHere = true })},
	{"resume", 3, func(m *machine) bool { return m.world.resume() }},
}

func (w *world) each(do func(*machine)) {
	for _, m := range w.machines {
		do(m)
	}
}

// storm draws from a random part of the events, since a schedule with few kinds goes deeper into each.
func (w *world) storm() {
	deck := []event{events[0]}
	for _, e := range events {
		if w.chance(60) {
			deck = append(deck, slices.Repeat([]event{e}, e.weight)...)
		}
	}
	calm, rate := pick(w, []int{0, 0, 10, 30}), pick(w, []int{10, 20, 40})
	for i := range 60 + w.random.IntN(90) {
		for i >= calm && w.chance(rate) {
			if e, m := pick(w, deck), pick(w, w.machines); e.happen(m) {
				w.note(e.name, "%s", m.NodeName)
				w.checkEtcd()
			}
		}
		w.step()
	}
}

// expendable keeps a schedule to what can be survived. Until the API opens that is a
// majority of the founders, and from then on one voter that knows that it is one.
func (m *machine) expendable() bool {
	w, s := m.world, m.world.state()
	if m.Role != plan.Master {
		return true
	}
	if !s.APIOpen {
		// Until a founder has run, nobody can do without it.
		return len(s.Seats) >= 3 && count(w.machines, func(o *machine) bool { return o != m && o.canSurvive() && o.etcd != nil }) >= plan.Majority(len(w.group))
	}
	return first(w.machines, func(o *machine) bool { return o != m && o.canSurvive() && w.log[o.logged].APIOpen }) != nil
}

func (m *machine) canSurvive() bool {
	w := m.world
	return m.Fate == "" && m.intact() && m.data.marked && w.log[m.logged].Seats[m.ID].Status == plan.SeatVoter
}

// loseData spares data that the agent has not seen yet. The member may run on without it.
func (m *machine) loseData() bool {
	if m.data == nil || !m.data.marked || !m.expendable() {
		return false
	}
	if m.data = nil; m.world.chance(30) {
		m.etcd = nil
	}
	return true
}

func (m *machine) reset() bool {
	if !m.on || m.Role == plan.Master && !m.loseData() {
		return false
	}
	m.setEtcdAside()
	m.kubelet = false
	for _, kind := range []plan.StepKind{plan.ServeAPIProxy, plan.WriteAuthorities, plan.WriteControlPlane, plan.StartKubelet} {
		delete(m.made, kind)
	}
	return true
}

func (m *machine) drift() bool {
	if len(m.stored.Steps) == 0 {
		return false
	}
	delete(m.made, pick(m.world, m.stored.Steps).Kind)
	return true
}

func (m *machine) reimage() bool {
	if m.gone || !m.expendable() {
		return false
	}
	m.powerOff()
	m.gone, m.data = true, nil
	return true
}
