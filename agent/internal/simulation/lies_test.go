package simulation

import (
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// lie is what root on a worker says, with the certificates of its agent and its kubelet.
type lie struct {
	forgeries []forgery
	nodeReady bool
	// cordoned means that it gives its Node the annotation of the leader's cordon.
	cordoned bool
	// as is the agent that it claims to be.
	as string
}

// forgery edits a report. p is the committed plan of the agent that the report claims to be from.
type forgery func(r *plan.Report, p plan.Plan)

var forgeries = []forgery{
	func(r *plan.Report, p plan.Plan) {
		*r = plan.Report{Stamp: p.Stamp, Converged: true, AppliedGeneration: p.Stamp.Generation, Staged: p.NextImage}
		for _, step := range p.Steps {
			r.Done = append(r.Done, step.Kind)
		}
	},
	func(r *plan.Report, p plan.Plan) {
		r.Done, r.LogGeneration = append(r.Done, plan.ServeAPIProxy, plan.WriteControlPlane, plan.AwaitAPI), p.Stamp.Generation
	},
	func(r *plan.Report, p plan.Plan) { r.Stamp, r.EtcdLost = p.Stamp, true },
	func(r *plan.Report, p plan.Plan) {
		r.Stamp, r.Failure = p.Stamp, &plan.Failure{Step: string(plan.StartKubelet), Message: "forged", Attempts: 1000}
	},
	func(r *plan.Report, _ plan.Plan) { r.AppliedGeneration, r.Converged = 0, false },
	func(r *plan.Report, _ plan.Plan) { r.Stamp.Epoch, r.AppliedGeneration = 1000, 1000 },
	func(r *plan.Report, _ plan.Plan) { r.Paused = true },
	func(r *plan.Report, _ plan.Plan) { r.KubeletStarted = epoch.Add(1000 * 24 * time.Hour) },
}

func (m *machine) beginToLie() bool {
	w := m.world
	if m.Role != plan.Worker {
		return false
	}
	m.lie = &lie{nodeReady: w.chance(50), cordoned: w.chance(20), as: pick(w, w.machines).ID}
	for _, f := range forgeries {
		if w.chance(35) {
			m.lie.forgeries = append(m.lie.forgeries, f)
		}
	}
	return true
}

// lying ends with the faults, or when the worker is to be removed.
func (m *machine) lying() bool { return m.lie != nil && m.world.stormy && m.Removal == "" }

// forge gives a false report, and the agent that the leader takes it to be from: the subject of the call's certificate.
func (m *machine) forge(report plan.Report) (from string, _ plan.Report) {
	w := m.world
	from = m.ID
	if w.flaw == believesClaimedID {
		from = m.lie.as
	}
	for _, f := range m.lie.forgeries {
		f(&report, w.state().Plans[from])
	}
	if m.lie.cordoned && w.apiAnswers(m) {
		_, _ = w.changeNode(m.NodeName, func(n *node) { n.Cordoned = true }) // it may have no Node
	}
	return from, report
}

// checkNoGain holds that a worker gets neither a vote nor the keys.
func (w *world) checkNoGain(next fsm.State) {
	for _, h := range next.Spec.Hosts {
		if h.Role == plan.Worker && w.machine(h.ID) != nil && w.machine(h.ID).lie != nil {
			_, inRaft := w.group[h.ID]
			_, hasMember := next.EtcdMembers[h.ID]
			_, keys := next.Plans[h.ID].Step(plan.WriteCAs)
			w.require(!inRaft && !hasMember && !keys, liesGainNothing, h.NodeName+" is treated as a master")
		}
	}
}
