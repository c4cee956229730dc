package simulation

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const mostHosts = 8

// apply commits an edit of the spec that the operator saw, and reports whether it took.
func (w *world) apply(seen fsm.State, edit func(*plan.Spec)) bool {
	spec, before := seen.Spec, w.state().Stamp.Generation
	spec.Hosts = slices.Clone(spec.Hosts)
	edit(&spec)
	if w.leader == nil {
		return false
	}
	if _, err := planner.ReviewSpec(seen.Spec, spec, planner.Versions(seen)); err != nil {
		w.note("refused", "%v", err)
		return false
	}
	change := seen.Propose(spec)
	if w.flaw == ignoresGeneration {
		change.Seen = before
	}
	// The leader may not learn the outcome; the operator looks again.
	_ = w.leader.Commit(change)
	took := w.state().Stamp.Generation != before
	w.require(!took || seen.Stamp.Generation == before, noStaleSpec, "an edit of an old generation was committed")
	return took
}

func (w *world) addHost(role plan.Role) bool {
	if s := w.state().Spec; len(s.Hosts) >= mostHosts || (role == plan.Master && len(s.Masters()) >= 5) {
		return false
	}
	h := w.newHost(role)
	took := w.apply(w.state(), func(s *plan.Spec) { s.Hosts = append(s.Hosts, h) })
	if took {
		w.addMachine(h)
	}
	return took
}

func (m *machine) edit(edit func(*plan.Host)) bool {
	return m.world.apply(m.world.state(), func(s *plan.Spec) {
		edit(&s.Hosts[slices.IndexFunc(s.Hosts, func(h plan.Host) bool { return h.ID == m.ID })])
	})
}

// depart keeps a master from which the cluster could be recovered.
func (m *machine) depart(removal plan.Removal) bool {
	return m.world.state().APIOpen && m.expendable() && m.edit(func(h *plan.Host) { h.Removal = removal })
}

func (m *machine) promote() bool {
	return m.Role == plan.Worker && m.lie == nil && len(m.world.state().Spec.Masters()) < 5 &&
		m.edit(func(h *plan.Host) { h.Role = plan.Master })
}

func (w *world) upgrade() bool {
	return w.apply(w.state(), func(s *plan.Spec) { s.Image = release(int(s.Image.Size) + 1) })
}

func (w *world) editSANs(seen fsm.State) bool {
	return w.apply(seen, func(s *plan.Spec) { s.CertSANs = []string{fmt.Sprintf("api%d.example", w.random.IntN(4))} })
}

func (w *world) setAPIFlag(value string) bool {
	w.note("flag", "of the API server: %s", value)
	return w.apply(w.state(), func(s *plan.Spec) { s.Kubernetes.APIServer.Args = map[string]string{"v": value} })
}

func (w *world) setKubeletFlag(value string) bool {
	w.note("flag", "of the kubelet: %s", value)
	return w.apply(w.state(), func(s *plan.Spec) { s.Kubernetes.Kubelet.Args = map[string]string{"v": value} })
}

func (m *machine) editLabels() bool {
	w := m.world
	return w.apply(w.state(), func(s *plan.Spec) {
		s.Hosts[w.random.IntN(len(s.Hosts))].Labels = map[string]string{"by": m.NodeName}
	})
}

func (w *world) setReportOnly(only bool) bool {
	return w.apply(w.state(), func(s *plan.Spec) { s.ReportOnly = only })
}

func (w *world) setPaused(paused bool) bool {
	return w.leader != nil && w.leader.Commit(fsm.SetPaused(paused)) == nil
}

func (w *world) resume() bool {
	w.each(func(m *machine) { m.pausedHere = false })
	return w.setPaused(false)
}

func (m *machine) awaitsReplacement() bool { return m.gone && m.Removal != plan.Removed }

// replace names every re-imaged host, as ReviewSpec demands.
func (w *world) replace() bool {
	if !slices.ContainsFunc(w.machines, (*machine).awaitsReplacement) {
		return false
	}
	var fresh []plan.Host
	took := w.apply(w.state(), func(s *plan.Spec) {
		for i, h := range s.Hosts {
			if m := w.machine(h.ID); m.gone && h.Removal == plan.Demoted {
				s.Hosts[i].Removal = plan.Removed
			} else if m.awaitsReplacement() {
				s.Hosts[i].ID, s.Hosts[i].Replaces = w.newID(), h.ID
				fresh = append(fresh, s.Hosts[i])
			}
		}
	})
	if took {
		w.machines = slices.DeleteFunc(w.machines, (*machine).awaitsReplacement)
		for _, h := range fresh {
			w.addMachine(h)
		}
	}
	return took
}

// quorumLostForGood goes by what is on the disks. An initial member that has never run may yet, unless it was told to leave.
func (w *world) quorumLostForGood() bool {
	if w.etcd == nil || w.etcd.givenUp() {
		return false
	}
	raftLeft := count(w.machines, func(m *machine) bool { return w.group[m.ID] && !m.gone })
	etcdLeft := count(w.machines, func(m *machine) bool {
		member := w.etcd.memberAt(m.IP)
		mayStart := !m.gone && m.Replaces == "" && !m.entries.EtcdHadData && m.stored.Awaits != plan.BarrierRemoval
		// The plan of a master that is being detached has no kubelet, and so no new settings for it.
		stranded := w.state().Slots[m.ID].Stage == fsm.Detaching && m.kubeletFlag == crashes
		return member != nil && !member.learner && !stranded && (m.intact() || (!member.started && mayStart))
	})
	// A member is removed only by a majority of the others.
	return raftLeft < w.raftMajority() || etcdLeft < plan.Majority(w.etcd.voters())
}

// recover mirrors `sealer-seed recover`, whose operator accepts the loss of writes that the survivor lacks.
func (w *world) recover() {
	survivor := first(w.machines, func(m *machine) bool { return m.canSurvive() && w.log[m.logged].EtcdClusterID != 0 })
	w.require(survivor != nil, converges, "no master is left to recover from")
	w.note("recover", "%s", survivor.NodeName)
	var rejoining []string
	for _, m := range w.machines {
		if m.Role == plan.Master && m != survivor && !m.gone {
			m.setEtcdAside()
			rejoining = append(rejoining, m.ID)
		}
	}
	state := must(w.log[survivor.logged].Recovered(survivor.ID, rejoining))
	w.log, w.group, w.leader = []fsm.State{{}, state}, map[string]bool{survivor.ID: true}, nil
	w.etcd.members, w.etcd.acknowledged = []*etcdMember{w.etcd.member(survivor.data.member)}, survivor.data.writes
	clear(w.changing)
	w.machines = slices.DeleteFunc(w.machines, func(m *machine) bool {
		_, stays := state.Spec.Host(m.ID)
		return !stays
	})
	for _, m := range w.machines {
		m.logged, m.applied = 0, 0
		if m.Role == plan.Master {
			m.killAgent()
		}
	}
	survivor.logged = 1
	defer w.followSpec()
	// The survivor's log may still list a worker that was replaced since.
	for _, h := range state.Spec.Hosts {
		if w.machine(h.ID) == nil {
			m := w.addMachine(h)
			m.on, m.gone = false, true
		}
	}
}
