package simulation

import (
	"slices"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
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

var events = append([]event{
	{"kill", 2, always((*machine).killAgent)},
	{"light a fuse", 2, always(func(m *machine) { m.fuse = 1 + m.world.random.IntN(16) })},
	{"power off", 3, always((*machine).powerOff)},
	{"power on", 4, always(func(m *machine) { m.world.each((*machine).powerOn) })},
	{"power cut", 1, always(func(m *machine) { m.world.each((*machine).powerOff); m.world.each((*machine).powerOn) })},
	{"partition", 2, always(func(m *machine) { m.side = 1 - m.side })},
	{"rejoin", 3, always(func(m *machine) { m.world.each(func(m *machine) { m.side = 0 }) })},
	{"depose", 2, always(func(m *machine) { m.world.leader = nil })},
	{"lose etcd data", 4, (*machine).loseData},
	{"kubeadm reset", 2, (*machine).reset},
	{"delete Node", 2, always(func(m *machine) { delete(m.world.nodes, m.NodeName) })},
	{"sicken", 2, always(func(m *machine) { m.sickWith = pick(m.world, services) })},
	{"stop kubelet", 1, always((*machine).stopKubelet)},
	{"drift", 2, (*machine).drift},
	{"boot without disk", 2, (*machine).bootWithoutDisk},
	{"mount disks", 1, always(func(m *machine) { m.world.each((*machine).mountDisk) })},
	{"clock jump", 2, (*machine).jumpClock},
	{"leader's clock jump", 1, func(m *machine) bool { return m.world.leader != nil && m.world.leader.jumpClock() }},
	{"lie", 3, (*machine).beginToLie},
	{"fill etcd", 1, func(m *machine) bool { return m.world.fillEtcd() }},
	{"restore", 1, func(m *machine) bool { return m.world.restore() }},
	{"re-image", 2, (*machine).reimage},
	{"replace", 3, func(m *machine) bool { return m.world.replace() }},
	{"add worker", 1, func(m *machine) bool { return m.world.addHost(plan.Worker) }},
	{"add master", 2, func(m *machine) bool { return m.world.addHost(plan.Master) }},
	{"remove host", 3, func(m *machine) bool { return m.setRemoval(plan.Removed) }},
	{"demote", 1, func(m *machine) bool { return m.Role == plan.Master && m.setRemoval(plan.Demoted) }},
	{"promote", 1, (*machine).promote},
	{"call off", 2, func(m *machine) bool { return m.world.callOffRemoval() }},
	{"upgrade", 2, func(m *machine) bool { return m.world.upgrade() }},
	{"certSANS", 3, func(m *machine) bool { return m.world.editSANs(m.world.state()) }},
	{"stale apply", 1, func(m *machine) bool { return m.world.editSANs(pick(m.world, m.world.log)) }},
	{"kubelet flag", 3, func(m *machine) bool {
		return m.world.setKubeletFlag(pick(m.world, []string{crashes, stalls, deafens, "a", "b"}))
	}},
	{"API flag", 1, func(m *machine) bool { return m.world.setAPIFlag(pick(m.world, []string{crashes, refusesProbes, "a"})) }},
	{"rotate", 1, func(m *machine) bool { return m.world.rotate() }},
	{"labels", 1, (*machine).editLabels},
	{"autoRepair", 1, func(m *machine) bool { return m.world.setReportOnly(!m.world.state().Spec.ReportOnly) }},
	{"pause", 1, func(m *machine) bool { return m.world.setPaused(true) }},
	{"pause here", 1, always(func(m *machine) { m.pausedHere = true })},
	{"resume", 3, func(m *machine) bool { return m.world.resume() }},
}, choreEvents...)

func (w *world) each(do func(*machine)) {
	for _, m := range w.machines {
		do(m)
	}
}

// storm draws from a random part of the events, since a schedule with few kinds goes deeper into each.
func (w *world) storm() {
	deck := append([]event{events[0]}, deckOf(func(event) bool { return w.chance(60) })...)
	w.draw(deck, pick(w, []int{0, 0, 10, 30}), pick(w, []int{10, 20, 40}))
}

// stormOf draws only the named events, on a cluster that has had the time to install.
func (w *world) stormOf(names []string) {
	w.draw(deckOf(func(e event) bool { return slices.Contains(names, e.name) }), 25, pick(w, []int{8, 30}))
}

func deckOf(chosen func(event) bool) (deck []event) {
	for _, e := range events {
		if chosen(e) {
			deck = append(deck, slices.Repeat([]event{e}, e.weight)...)
		}
	}
	return deck
}

// draw lets the first steps pass calmly. rate is the percentage of the others that have an event.
func (w *world) draw(deck []event, calm, rate int) {
	for i := range 60 + w.random.IntN(90) {
		for i >= calm && w.chance(rate) {
			e, m := pick(w, deck), pick(w, w.machines)
			if e.happen(m) {
				w.note(e.name, "%s", m.NodeName)
				w.checkEtcd()
			}
		}
		w.step()
	}
}

// expendable keeps a schedule to what can be survived. Until the API opens that is a
// majority of the initial members, and from then on one voter that knows that it is one.
func (m *machine) expendable() bool {
	w, s := m.world, m.world.state()
	if m.Role != plan.Master {
		return true
	}
	if !s.APIOpen {
		// Until an initial member has run, nobody can do without it.
		running := count(w.machines, func(o *machine) bool { return o != m && o.canSurvive() && o.etcd != nil && w.group[o.ID] })
		return len(s.EtcdMembers) >= 3 && running >= plan.Majority(max(len(w.group), len(s.EtcdMembers)))
	}
	return first(w.machines, func(o *machine) bool { return o != m && o.canSurvive() && w.log[o.logged].APIOpen }) != nil
}

func (m *machine) canSurvive() bool {
	w := m.world
	known := w.log[m.logged]
	return m.Removal == "" && m.intact() && m.data.marked && !w.etcd.givenUp() && known.Restored == w.state().Restored &&
		known.EtcdMembers[m.ID].Status == fsm.MemberVoter
}

// loseData spares data that the agent has not seen yet. The member may run on without it.
func (m *machine) loseData() bool {
	if m.data == nil || !m.data.marked || !m.expendable() {
		return false
	}
	m.deleteEtcdData()
	if m.world.chance(30) {
		m.etcd = nil
	}
	return true
}

// services are those of which a sick Node needs one restarted.
var services = []string{units.Node.Name, units.Containerd.Name, units.Kubelet.Name}

func (m *machine) stopKubelet() {
	delete(m.fake.Units, units.Kubelet.Name)
	m.follow()
}

// reset does what `kubeadm reset` does.
func (m *machine) reset() bool {
	if !m.on || (m.Role == plan.Master && !m.loseData()) {
		return false
	}
	clear(m.fake.Pods)
	for _, pattern := range []string{manifestsDir + "/*", plan.PKIDir + "/*", plan.KubernetesDir + "/*.conf", "/var/lib/kubelet/*"} {
		for _, path := range m.fake.Glob(pattern) {
			m.fake.Delete(path)
		}
	}
	m.stopKubelet()
	return true
}

// drifting lists the files that someone may delete.
var drifting = []string{
	plan.AgentBinary, plan.NodeServices, plan.BinDir + "/kubeadm", plan.BinDir + "/kubelet", "/etc/sysctl.d/99-zz-sealer.conf", cniConfig,
	plan.KubeletConfig, kubeletFlags, adminConfig, etcdClientCert, plan.PKIDir + "/ca.crt", apiManifest, manifestsDir + "/etcd.yaml",
}

func (m *machine) drift() bool {
	path := pick(m.world, drifting)
	if !m.on || !m.fake.Exists(path) {
		return false
	}
	m.world.note("file deleted", "%s: %s", m.NodeName, path)
	m.fake.Delete(path)
	m.follow()
	return true
}

// bootWithoutDisk spares a host that has not yet recorded its mounts, and so cannot tell.
func (m *machine) bootWithoutDisk() bool {
	if m.gone || !m.fake.Exists(plan.MountsFile) {
		return false
	}
	m.powerOff()
	m.unmountDisk()
	m.powerOn()
	return true
}

func (m *machine) reimage() bool {
	if m.gone || !m.expendable() {
		return false
	}
	m.powerOff()
	m.gone = true
	m.deleteEtcdData()
	return true
}
