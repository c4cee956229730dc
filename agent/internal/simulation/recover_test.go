package simulation

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// quorumLostForGood goes by what is on the disks. An initial member that has never run may yet, unless it was told to leave.
func (w *world) quorumLostForGood() bool {
	if w.etcd == nil || w.etcd.givenUp() {
		return false
	}
	raftLeft := count(w.machines, func(m *machine) bool { return w.group[m.ID] && !m.gone })
	etcdLeft := count(w.machines, func(m *machine) bool {
		member := w.etcd.memberAt(m.IP)
		mayStart := !m.gone && m.Replaces == "" && !m.journal.Read().EtcdHadData && m.stored.Awaits != plan.BarrierRemoval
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
			m.withAgentStopped(func(e steps.LocalEtcd) error { return e.SetAside(w.t.Context()) })
			rejoining = append(rejoining, m.ID)
		}
	}
	survivor.withAgentStopped(func(e steps.LocalEtcd) error { return e.MakeSole(w.t.Context(), func() error { return nil }) })
	state := must(w.log[survivor.logged].Recovered(survivor.ID, rejoining))
	w.log, w.group, w.leader = []fsm.State{{}, state}, map[string]bool{survivor.ID: true}, nil
	clear(w.changing)
	w.machines = slices.DeleteFunc(w.machines, func(m *machine) bool {
		_, stays := state.Spec.Host(m.ID)
		return !stays
	})
	for _, m := range w.machines {
		m.logged, m.applied = 0, 0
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

func (m *machine) withAgentStopped(work func(steps.LocalEtcd) error) {
	m.killAgent()
	err := m.operate(func(e *steps.Executor) error { return work(e.LocalEtcd(m.stored)) })
	m.world.require(err == nil, converges, fmt.Sprintf("recover fails on %s: %v", m.NodeName, err))
}
