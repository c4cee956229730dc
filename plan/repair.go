package plan

import (
	"cmp"
	"fmt"
	"time"
)

const (
	maxTries = 3
	// A kubelet registers its Node only as it starts, so one that is missing will not return by itself.
	missingGrace  = 5 * time.Second
	notReadyGrace = time.Minute
	// settleTime, times the number of the try, is how long a restart keeps its slot.
	settleTime = 45 * time.Second
	// workersPerSlot lets a tenth of the workers be under repair at once.
	workersPerSlot = 10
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
func (s State) repairChange(o Observed, all census) (SetRepair, bool) {
	for _, h := range s.Spec.Hosts {
		if repair := s.Repairs[h.ID]; repair.Tries > 0 && s.nodeWell(h, o) {
			return SetRepair{HostID: h.ID, Repair: Repair{Serial: repair.Serial}}, true
		}
	}
	for _, h := range s.Spec.Hosts {
		since, unwell := o.Unwell[h.ID]
		repair := s.Repairs[h.ID]
		_, registered := o.Nodes[h.NodeName]
		grace, rung := notReadyGrace, repair.Tries+1
		if !registered {
			grace, rung = missingGrace, 1
		}
		if !unwell || o.Now.Sub(since) < grace || repair.settling(o.Now) || s.whyNotRestart(h, o, all) != "" {
			continue
		}
		tries := repair.Tries + 1
		return SetRepair{HostID: h.ID, Repair: Repair{
			Serial: repair.Serial + 1, Tries: tries, Rung: rung, Until: o.Now.Add(time.Duration(tries) * settleTime),
		}}, true
	}
	return SetRepair{}, false
}

// census counts hosts, once for all the decisions about each of them.
type census struct{ failing, workers, workersUnderRepair int }

func (s State) census(o Observed) (all census) {
	for _, h := range s.Spec.Hosts {
		if _, heard := o.report(h.ID); !h.leaves() && (!heard || !s.nodeWell(h, o)) {
			all.failing++
		}
		if h.Role == Worker {
			if all.workers++; s.Repairs[h.ID].underWay(o.Now) {
				all.workersUnderRepair++
			}
		}
	}
	return all
}

func (s State) whyNotRestart(h Host, o Observed, all census) string {
	if reason := s.whyNotRepair(h, o, all); reason != "" {
		return reason
	}
	if s.lacksOwnNetwork(h, o) {
		return "the pod network is not sealer's; see its pods on this Node"
	}
	if repair := s.Repairs[h.ID]; repair.Tries >= maxTries && !repair.underWay(o.Now) {
		return fmt.Sprintf("gave up after %d restarts; see `journalctl -u kubelet` on the host, then run `sealer-seed resume`", repair.Tries)
	}
	busy := all.workersUnderRepair
	if s.Repairs[h.ID].underWay(o.Now) {
		busy--
	}
	if h.Role == Master && !s.masterSlotFree(h, o) || h.Role == Worker && busy >= max(1, all.workers/workersPerSlot) {
		return "another host is being repaired"
	}
	return ""
}

// whyNotRepair says what stands against any repair by the leader. When half of the
// hosts fail at once the cause is seldom theirs, and a repair would only add to it.
func (s State) whyNotRepair(h Host, o Observed, all census) string {
	switch report, _ := o.report(h.ID); {
	case s.Paused || report.Paused:
		return "repairs are paused"
	case s.Spec.ReportOnly:
		return "management.autoRepair is false"
	case all.failing >= 2 && 2*all.failing >= len(s.Spec.Hosts):
		return fmt.Sprintf("%d of %d hosts are failing at once", all.failing, len(s.Spec.Hosts))
	}
	return ""
}
