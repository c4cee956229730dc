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

// TrackNotReady says since when each installed host has had a running kubelet and
// yet no Ready Node. The leader passes the result back in Observed.NotReadySince.
func TrackNotReady(s fsm.State, o Observed) map[string]time.Time {
	notReady := map[string]time.Time{}
	for _, h := range s.Spec.Hosts {
		report := o.report(h.ID)
		// A Node that is deleted during its install stalls the install for good.
		installing := report.AppliedGeneration == 0 && (o.registered(h) || report.Failure == nil)
		if o.Nodes == nil || (cluster{s}).nodeReady(h, o) || installing || h.Leaves() || !o.finished(h.ID, plan.StartKubelet) {
			continue
		}
		notReady[h.ID] = cmp.Or(o.NotReadySince[h.ID], o.Now)
	}
	return notReady
}

// repairChange ends a repair that has worked, or else begins the next try of one.
func (r *view) repairChange() fsm.Change {
	for _, h := range r.Spec.Hosts {
		if repair := r.Repairs[h.ID]; repair.Tries > 0 && r.nodeReady(h, r.o) {
			return fsm.SetRepair{HostID: h.ID, Repair: fsm.Repair{Serial: repair.Serial}}
		}
	}
	for _, h := range r.Spec.Hosts {
		since, notReady := r.o.NotReadySince[h.ID]
		repair := r.Repairs[h.ID]
		grace, level := notReadyGrace, repair.Tries+1
		if !r.o.registered(h) {
			grace, level = missingGrace, 1
		}
		if !notReady || r.o.Now.Sub(since) < grace || repair.Settling(r.o.Now) || !r.admit(restartServices, h) {
			continue
		}
		tries := repair.Tries + 1
		return fsm.SetRepair{HostID: h.ID, Repair: fsm.Repair{
			Serial: repair.Serial + 1, Tries: tries, Level: level, Until: r.o.Now.Add(time.Duration(tries) * fsm.SettleTime),
		}}
	}
	return nil
}
