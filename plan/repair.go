package plan

import (
	"cmp"
	"time"
)

const (
	// maxTries is how often the leader repeats one repair.
	maxTries = 3
	// settleTime, times the number of the try, is how long a restart keeps its slot.
	settleTime = 45 * time.Second
)

const (
	// A kubelet registers its Node only as it starts, so one that is missing will not return by itself.
	missingGrace  = 5 * time.Second
	notReadyGrace = time.Minute
)

// Repair is the leader's work on a Node that stays unwell although its host matches
// its plan. It only ever restarts services.
type Repair struct {
	// Serial never falls, so that a host restarts once for each try.
	Serial uint64 `json:"serial"`
	// Tries is zero while the Node is well.
	Tries int `json:"tries,omitempty"`
	Rung  int `json:"rung,omitempty"`
	// Until is when this try gives up its slot.
	Until time.Time `json:"until,omitzero"`
}

func (r Repair) underWay(now time.Time) bool { return r.Tries > 0 && r.settling(now) }

// settling passes over a time that is further off than any try lasts. A clock that was ahead wrote it, perhaps by years.
func (r Repair) settling(now time.Time) bool {
	left := r.Until.Sub(now)
	return left > 0 && left <= 2*maxTries*settleTime
}

// TrackUnwell says since when each installed host has had a running kubelet and
// yet no Ready Node. The leader passes the result back in Observed.Unwell.
func TrackUnwell(s State, o Observed) map[string]time.Time {
	unwell := map[string]time.Time{}
	for _, h := range s.Spec.Hosts {
		report, _ := o.report(h.ID)
		_, registered := o.Nodes[h.NodeName]
		// A Node that is deleted during its install stalls the install for good.
		installing := report.AppliedGeneration == 0 && (registered || report.Failure == nil)
		if o.Nodes == nil || s.nodeWell(h, o) || installing || h.leaves() || !o.finished(h.ID, StartKubelet) {
			continue
		}
		unwell[h.ID] = cmp.Or(o.Unwell[h.ID], o.Now)
	}
	return unwell
}

// repairChange ends a repair that has worked, or else begins the next try of one.
func (r *rollout) repairChange() (SetRepair, bool) {
	for _, h := range r.Spec.Hosts {
		if repair := r.Repairs[h.ID]; repair.Tries > 0 && r.nodeWell(h, r.o) {
			return SetRepair{HostID: h.ID, Repair: Repair{Serial: repair.Serial}}, true
		}
	}
	for _, h := range r.Spec.Hosts {
		since, unwell := r.o.Unwell[h.ID]
		repair := r.Repairs[h.ID]
		grace, rung := notReadyGrace, repair.Tries+1
		if !r.o.registered(h) {
			grace, rung = missingGrace, 1
		}
		if !unwell || r.o.Now.Sub(since) < grace || repair.settling(r.o.Now) || !r.admit(restartServices, h) {
			continue
		}
		tries := repair.Tries + 1
		return SetRepair{HostID: h.ID, Repair: Repair{
			Serial: repair.Serial + 1, Tries: tries, Rung: rung, Until: r.o.Now.Add(time.Duration(tries) * settleTime),
		}}, true
	}
	return SetRepair{}, false
}
