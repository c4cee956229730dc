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
	_, err := planner.ReviewSpec(seen.Spec, spec, planner.Versions(seen))
	if err != nil {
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
	s := w.state().Spec
	if len(s.Hosts) >= mostHosts || (role == plan.Master && len(s.Masters()) >= 5) {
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

// setRemoval keeps a master from which the cluster could be recovered.
func (m *machine) setRemoval(removal plan.Removal) bool {
	return m.world.state().APIOpen && m.expendable() && m.edit(func(h *plan.Host) { h.Removal = removal })
}

func (w *world) callOffRemoval() bool {
	m := first(w.machines, func(m *machine) bool { return m.Removal != "" })
	return m != nil && m.setRemoval("")
}

func (m *machine) promote() bool {
	return m.Role == plan.Worker && m.lie == nil && len(m.world.state().Spec.Masters()) < 5 &&
		m.edit(func(h *plan.Host) { h.Role = plan.Master })
}

func (w *world) upgrade() bool {
	next := w.releases.patchOf(w.state().Spec.Image) + 1
	return next < len(w.releases.images) && w.apply(w.state(), func(s *plan.Spec) { s.Image = w.releases.images[next] })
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
			m := w.machine(h.ID)
			if m.gone && h.Removal == plan.Demoted {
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
