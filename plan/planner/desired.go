package planner

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// Desired is a state with the plans that follow from it. Making one renders every host's plan,
// so a leader keeps it for as long as the state stays.
type Desired struct {
	state cluster
	// due holds the plans that differ from the committed ones.
	due []plan.Plan
	// pending holds, by agent ID, the changes that need a rollout slot and are not yet in the host's plan.
	pending map[string]disruption
}

// NewDesired plans for every host.
func NewDesired(state fsm.State) *Desired {
	s := cluster{state}
	k := &Desired{state: s, pending: map[string]disruption{}}
	masterIPs := s.masterIPs()
	for _, h := range s.Spec.Hosts {
		held := s.Plans[h.ID]
		next, d := s.nextPlan(h, masterIPs)
		if d.needsSlot && !h.Leaves() {
			k.pending[h.ID] = d
		}
		// With autoRepair off, a new generation is what lets a host repair its drift.
		if held.Stamp.Epoch != next.Stamp.Epoch || (s.Spec.ReportOnly && held.Stamp.Generation != next.Stamp.Generation) ||
			held.Stamp.Generation < s.Restored.Generation || !sameWork(held, next) {
			k.due = append(k.due, next)
		}
	}
	return k
}

// Committed is the state that the plans follow from.
func (k *Desired) Committed() fsm.State { return k.state.State }

// nextPlan is the plan of the spec, less what must wait for the host's slot. The disruption is that of the whole change.
func (s cluster) nextPlan(h plan.Host, masterIPs []netip.Addr) (plan.Plan, disruption) {
	held, wanted := s.Plans[h.ID], s.planFor(h, masterIPs)
	if !s.APIOpen {
		return wanted, disruption{}
	}
	if len(held.Steps) == 0 {
		// A new kubelet may not be newer than any API server, so a host that comes during an upgrade starts behind too.
		return s.planOn(s.mastersImage(), h, masterIPs), disruption{}
	}
	slot := s.Slots[h.ID]
	_, rolledBack := s.Rollbacks[h.ID]
	if rolledBack {
		held = asItLastWorked(held, slot)
	}
	d := disruptionOf(held, wanted)
	inSlot := !rolledBack && !h.Leaves() && slot.Stage == fsm.Changing && slot.Chore == "" && (slot.WasDrained || !d.drains)
	// A worker's slot may have begun before the spec had this image.
	if !d.needsSlot || (inSlot && (!d.upgrades || h.Role == plan.Master || s.mastersAreUpgraded())) {
		return wanted, d
	}
	next := wanted
	if d.upgrades {
		next = s.planOn(held.Image, h, masterIPs)
	}
	if !inSlot {
		next = s.withHeldCAs(holdBack(held, next))
	}
	if !h.Leaves() {
		next.Awaits = cmp.Or(next.Awaits, plan.BarrierSlot)
		if d.upgrades {
			next.NextImage = wanted.Image.Digest
		}
	}
	return next, d
}

func (s cluster) planOn(img plan.Image, h plan.Host, masterIPs []netip.Addr) plan.Plan {
	s.Spec.Image = img
	return s.planFor(h, masterIPs)
}

// mastersImage is the spec's, unless a master is still to be upgraded.
func (s cluster) mastersImage() plan.Image {
	for _, h := range s.Spec.StayingMasters() {
		if held := s.Plans[h.ID]; len(held.Steps) > 0 && held.Image.Core != s.Spec.Image.Core {
			return held.Image
		}
	}
	return s.Spec.Image
}

func (s cluster) mastersAreUpgraded() bool {
	return s.mastersImage().Core == s.Spec.Image.Core && !slices.ContainsFunc(s.Spec.StayingMasters(), s.passingSlot)
}

// cluster is the replicated state, with what the planner derives from that alone.
type cluster struct{ fsm.State }
