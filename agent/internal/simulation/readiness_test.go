package simulation

import (
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const (
	// noticeTime is how long the leader may take to learn of a fault, or of its end.
	noticeTime = 45 * time.Second
	// rollbackTime is how long a host may stay on settings that fail, once nothing stands in the leader's way.
	rollbackTime = 170 * time.Second
)

// trouble is what keeps a host from working, and for how long it has.
type trouble struct {
	what  string
	lasts time.Duration
}

// whatIsWrong goes by the host itself, and by no report.
func (m *machine) whatIsWrong() string {
	w := m.world
	switch {
	case !m.on || m.diskAway:
		return "is off, or lacks its disk"
	case !w.apiAnswers(m):
		return "reaches no API server"
	case m.hasBadFlag():
		return "has settings that fail"
	case !m.nodeReady():
		return "cannot run pods"
	case w.nodes[m.NodeName].Heartbeat.IsZero():
		return "has no Node"
	case m.Role == plan.Master && (!m.servesAPI() || !m.intact()):
		return "is no whole master"
	case m.Role == plan.Master && w.etcd.full != nil:
		return "has an etcd that refuses writes"
	}
	return ""
}

func (m *machine) hasBadFlag() bool {
	return slices.Contains(badKubeletFlags, m.kubeletFlag) || (slices.Contains(badAPIFlags, m.apiFlag) && m.hasControlPlane)
}

// showsBadFlag leaves out a kubelet whose Node may still have an earlier one's status when the leader stops waiting for it.
func (m *machine) showsBadFlag() bool {
	return m.hasBadFlag() && (!m.unproven || (m.kubeletFlag != stalls && m.kubeletFlag != deafens))
}

// checkReady holds that a cluster which is called ready runs what the spec says, and has no fault that the leader has had the time to see.
// What a liar says of itself cannot be checked.
func (w *world) checkReady() {
	wrong := ""
	for _, m := range w.machines {
		m.track()
		if m.lie != nil || w.state().Slots[m.ID].Stage == fsm.Held {
			continue
		}
		switch {
		case (m.trouble.what != "" && m.trouble.lasts > noticeTime) || m.showsBadFlag():
			wrong = m.NodeName + " " + m.trouble.what
		case !m.followsSpec():
			wrong = m.NodeName + " does not run what the spec says"
		}
	}
	if w.etcd.givenUp() {
		wrong = "etcd is not the restored one"
	}
	w.require(wrong == "" || !w.calledReady(), readyIsTrue, wrong)
}

func (m *machine) track() {
	w := m.world
	what := m.whatIsWrong()
	if what != m.trouble.what {
		m.trouble = trouble{what: what}
	}
	m.trouble.lasts += tick
	if m.trouble.what != "" || m.failing || w.leader == nil || !m.talksTo(w.leader.machine) {
		m.troubledAt = w.now
	}
	m.unproven = m.unproven || (!m.posted && w.now.Sub(m.upAt) > plan.KubeletSettles-statusInterval)
}

func (m *machine) followsSpec() bool {
	spec := &m.world.log[len(m.world.log)-1].Spec
	return m.stored.Image.Core == spec.Image.Core && m.kubeletFlag == spec.Kubernetes.Kubelet.Args["v"] &&
		(m.Role == plan.Worker || m.apiFlag == spec.Kubernetes.APIServer.Args["v"])
}

// calledReady spares the cost of a status while the leader has work, and asks only now and then while it sees a fault itself.
func (w *world) calledReady() bool {
	t := w.leader
	if t == nil || !t.idle {
		return false
	}
	seesFault := slices.ContainsFunc(
		w.machines,
		func(m *machine) bool { return !t.nodes[m.NodeName].Ready || !t.reports[m.ID].Report.Converged },
	)
	return (!seesFault || w.now.Sub(epoch)%(10*tick) == 0) && w.status().Ready
}

// checkSlotEnd holds that the next host gets no settings that fail on this one.
func (w *world) checkSlotEnd(m *machine) {
	s := w.state()
	slot := s.Slots[m.ID]
	_, rolledBack := s.Rollbacks[m.ID]
	if slot.Stage != fsm.Changing || rolledBack || m.Removal != "" || m.lie != nil {
		return
	}
	switch {
	// Until the operator's own network has been seen, no Node need be Ready.
	case s.Spec.Network.Plugin == plan.PluginNone && !s.NetworkSeen:
		return
	// A host that was in trouble before may be out of reach for the others' sake.
	case m.kubeletFlag == deafens && len(slot.Before.Steps) == 0:
		return
	default:
		w.require(!m.showsBadFlag(), badChangeStops, "the update of "+m.NodeName+" ends on settings that fail")
	}
}

// checkRollbacks holds that a host which has a way back takes it.
func (w *world) checkRollbacks() {
	s := w.state()
	for _, m := range w.machines {
		slot := s.Slots[m.ID]
		wayBack := slot.Stage == fsm.Changing && len(slot.Before.Steps) > 0 && slot.Before.Core == m.stored.Image.Core && !hasBadFlag(slot.Before)
		free := !s.Paused && !s.Spec.ReportOnly && w.leader != nil && w.leader.nodes != nil && !m.diskAway && m.on && m.Removal == ""
		m.awaitsRollback += tick
		if !wayBack || !free || !m.hasBadFlag() {
			m.awaitsRollback = 0
		}
		w.require(m.awaitsRollback <= rollbackTime, badChangeUndone, m.NodeName+" stays on settings that fail")
	}
}

func hasBadFlag(settings fsm.LastWorking) bool {
	return slices.ContainsFunc(settings.Steps, func(s plan.Step) bool {
		kubelet, _ := s.Input.(plan.KubeletInput)
		controlPlane, _ := s.Input.(plan.ControlPlaneInput)
		return slices.Contains(badKubeletFlags, flagIn(kubelet.Config)) || slices.Contains(badAPIFlags, flagIn(controlPlane.Config))
	})
}

// checkCause holds that only a host's own trouble, or its own lie, has it restarted or rolled back.
func (w *world) checkCause(id, act string) {
	m := w.machine(id)
	if m != nil && m.lie == nil {
		w.require(w.now.Sub(m.troubledAt) <= noticeTime || m.whatIsWrong() != "", soundIsSpared, m.NodeName+" works, and is "+act)
	}
}
