package planner

import (
	"cmp"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const (
	// A kubelet registers its Node only as it starts, so one that is missing will not return by itself.
	missingGrace  = 5 * time.Second
	notReadyGrace = time.Minute
)

// TrackUnwell says since when each installed host has had a running kubelet and
// yet no Ready Node. The leader passes the result back in Observed.Unwell.
func TrackUnwell(s fsm.State, o Observed) map[string]time.Time {
	unwell := map[string]time.Time{}
	for _, h := range s.Spec.Hosts {
		report, _ := o.report(h.ID)
		_, registered := o.Nodes[h.NodeName]
		// A Node that is deleted during its install stalls the install for good.
		installing := report.AppliedGeneration == 0 && (registered || report.Failure == nil)
		if o.Nodes == nil || (cluster{s}).nodeWell(h, o) || installing || h.Leaves() || !o.finished(h.ID, plan.StartKubelet) {
			continue
		}
		unwell[h.ID] = cmp.Or(o.Unwell[h.ID], o.Now)
	}
	return unwell
}

// repairChange ends a repair that has worked, or else begins the next try of one.
func (r *rollout) repairChange() (fsm.SetRepair, bool) {
	for _, h := range r.Spec.Hosts {
		if repair := r.Repairs[h.ID]; repair.Tries > 0 && r.nodeWell(h, r.o) {
			return fsm.SetRepair{HostID: h.ID, Repair: fsm.Repair{Serial: repair.Serial}}, true
		}
	}
	for _, h := range r.Spec.Hosts {
		since, unwell := r.o.Unwell[h.ID]
		repair := r.Repairs[h.ID]
		grace, rung := notReadyGrace, repair.Tries+1
		if !r.o.registered(h) {
			grace, rung = missingGrace, 1
		}
		if !unwell || r.o.Now.Sub(since) < grace || repair.Settling(r.o.Now) || !r.admit(restartServices, h) {
			continue
		}
		tries := repair.Tries + 1
		return fsm.SetRepair{HostID: h.ID, Repair: fsm.Repair{
			Serial: repair.Serial + 1, Tries: tries, Rung: rung, Until: r.o.Now.Add(time.Duration(tries) * fsm.SettleTime),
		}}, true
	}
	return fsm.SetRepair{}, false
}
