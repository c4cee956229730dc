package planner

import (
	"fmt"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// These keep an event small, whatever the size of the cluster.
const (
	maxDetails      = 100
	maxDetailLength = 400
)

// AppliedEvent is the event of an operator's spec.
func AppliedEvent(generation uint64, review Review, restore *fsm.Restore) plan.Event {
	e := plan.Event{Kind: plan.EventOperator, Text: fmt.Sprintf("applied generation %d", generation)}
	if restore != nil {
		e.Text = fmt.Sprintf("restored a backup, as generation %d", generation)
	}
	lines := review.Summary()
	for _, line := range lines[:min(len(lines), maxDetails)] {
		e.Details = append(e.Details, fmt.Sprintf("%.*s", maxDetailLength, line))
	}
	if more := len(lines) - maxDetails; more > 0 {
		e.Details = append(e.Details, fmt.Sprintf("and %d more", more))
	}
	return e
}

// Narrate gives the event of a change that the leader has decided from this state and these Nodes. Most changes have none, and so no Text.
func Narrate(s fsm.State, change fsm.Change, nodes map[string]Node) plan.Event {
	about := func(id string, kind plan.EventKind, text string) plan.Event {
		h, _ := s.Spec.Host(id)
		return plan.Event{Kind: kind, Host: h.Address, Text: text}
	}
	switch c := change.(type) {
	case fsm.OpenAPI:
		return plan.Event{Kind: plan.EventRollout, Text: "the API answers, and nodes may join"}
	case fsm.SetChecks:
		return plan.Event{Kind: plan.EventRollout, Text: "every kubelet has its certificates, and the API servers' checks follow"}
	case fsm.AdvanceRotation:
		return narrateRotation(s, c)
	case fsm.SetRepair:
		h, _ := s.Spec.Host(c.HostID)
		_, registered := nodes[h.NodeName]
		return about(h.ID, plan.EventRepair, narrate(c.Repair, registered))
	case fsm.SetEtcdMember:
		changed := c.Member.Status != s.EtcdMembers[c.HostID].Status
		if changed && c.Member.Status == fsm.MemberLeaving {
			return about(c.HostID, plan.EventRepair, "replace its etcd member, whose data is lost or corrupt, or which cannot join")
		}
		if changed && c.Member.Status == fsm.MemberVoter {
			return about(c.HostID, plan.EventRollout, "its etcd member has caught up, and votes")
		}
	case fsm.RollBack:
		return about(c.HostID, plan.EventFailure, "goes back to the settings that it had, and the rollout halts: "+c.Cause.String())
	case fsm.SetSlot:
		return about(c.HostID, plan.EventRollout, stageEvents[c.Slot.Stage])
	case fsm.SetChore:
		return about(c.HostID, plan.EventRollout, narrateChore(cluster{s}, c))
	case fsm.DropHost:
		h, _ := s.Spec.Host(string(c))
		return about(h.ID, plan.EventRollout, "was "+string(h.Removal))
	case fsm.SetAddon:
		if c.Record.Ready && !s.Addons[c.Name].Ready {
			return plan.Event{Kind: plan.EventRollout, Text: c.Name + " is in place"}
		}
	case fsm.FinishTask:
		if c.Kind == plan.BackUp {
			return plan.Event{Kind: plan.EventRollout, Text: "took the backup that comes before an upgrade"}
		}
		if c.Kind == plan.BackUpForRotation {
			return plan.Event{Kind: plan.EventRollout, Text: "took the backup that comes before new keys are used"}
		}
	}
	return plan.Event{}
}

var stageEvents = map[fsm.Stage]string{
	fsm.Draining: "its Node is being drained",
	fsm.Changing: "its update begins",
	fsm.Detached: "has left etcd",
	"":           "has given up its rollout slot",
}

func narrate(r fsm.Repair, registered bool) string {
	if r.Tries == 0 {
		return "its Node is Ready again"
	}
	services := []string{"the kubelet", "the kubelet and containerd", "the kubelet, containerd and the node services"}[min(max(r.Level, 1), fsm.MaxTries)-1]
	cause := "is missing"
	if registered {
		cause = "is not Ready"
	}
	return fmt.Sprintf("restart %s, as its Node %s (try %d of %d)", services, cause, r.Tries, fsm.MaxTries)
}
