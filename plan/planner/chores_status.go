package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// choreOperations lists the operator's request or else the required reboots, and the hosts in maintenance.
func (r *view) choreOperations() (ops []plan.Operation) {
	required := lists.Filter(r.Spec.Hosts, func(h plan.Host) bool {
		return r.requiresReboot(h) || r.Slots[h.ID].Chore == fsm.RequiredReboot
	})
	switch request := r.Spec.Chore; {
	case len(r.chores.owing) > 0:
		owing := lists.Filter(r.Spec.Hosts, func(h plan.Host) bool { return r.chores.owing[h.ID] })
		op := plan.Operation{Name: request.Operation(), Detail: request.Restart, Total: len(r.chores.requested)}
		ops = append(ops, r.withProgress(op, owing))
	case len(required) > 0:
		op := plan.Operation{Name: plan.RebootOperation, Automatic: true, Detail: "required by the system", Total: len(r.Spec.Hosts)}
		ops = append(ops, r.withProgress(op, required))
	}
	if op, underWay := r.maintenanceOperation(); underWay {
		ops = append(ops, op)
	}
	return ops
}

// withProgress completes an operation that is still to come to some hosts.
func (r *view) withProgress(op plan.Operation, left []plan.Host) plan.Operation {
	op.Done = op.Total - len(left)
	for _, h := range r.chores.inChore {
		if trouble := r.choreTrouble(h); trouble != "" {
			op.Halted = cmp.Or(op.Halted, h.Address+": "+trouble)
		}
	}
	state := ""
	switch {
	case len(r.chores.inChore) > 0:
		state = "now " + plan.NameSome(addressesOf(r.chores.inChore))
	case op.Automatic && len(r.chores.flagStays) > 0:
		op.Halted = plan.NameSome(addressesOf(r.chores.flagStays)) +
			" still required a reboot after one; remove the cause there, or run `sealer-seed resume` to try again"
	case op.Automatic && r.o.Now.Unix() < r.Spec.RebootsPutOff:
		state = "put off until " + time.Unix(r.Spec.RebootsPutOff, 0).UTC().Format(time.RFC3339)
	case op.Automatic && r.o.WindowClosed:
		state = "waiting for " + string(outsideWindow)
	default:
		op.Halted = r.whyNoneBegins(left)
	}
	op.Detail = strings.Join(lists.Without([]string{op.Detail, state}, ""), ", ")
	return op
}

// whyNoneBegins is empty while one of the hosts has only to wait its turn. Of those that wait for another, it names that other.
func (r *view) whyNoneBegins(left []plan.Host) (why string) {
	for _, h := range left {
		_, op := r.dueChore(h)
		reason := r.obstacleTo(op, h)
		if reason == mastersFirst {
			continue
		}
		if reason = r.lasting(reason, h); reason == noObstacle || r.Slots[h.ID].Stage != "" {
			return ""
		}
		if why == "" || reason == noReport {
			why = h.Address + " is waiting for " + string(reason)
		}
	}
	return why
}

// lasting passes over an obstacle that ends by itself, with the slot of another host.
func (r *view) lasting(reason obstacle, h plan.Host) obstacle {
	if reason == slotTaken {
		return r.maintenanceInTheWay(h)
	}
	return reason
}

// describeChore does not take the silence of a host that reboots for a fault.
func (r *view) describeChore(h plan.Host, status *plan.HostStatus) {
	switch {
	case r.isRebooting(h) && !r.o.reports(h.ID):
		status.Activity, status.Unreachable, status.Failure, status.Error = "rebooting", false, nil, ""
	case status.Ready && r.chores.owing[h.ID]:
		status.Activity = "waiting to " + r.Spec.Chore.Operation()
	case status.Ready && r.requiresReboot(h):
		status.Activity = "requires a reboot"
	}
	r.describeMaintenance(h, status)
}

// changedChores gives the review's lines. It never shows a command, which may hold secrets.
func changedChores(committed, next plan.Spec) (lines []string) {
	if !values.SameJSON(committed.Chore, next.Chore) {
		lines = append(lines, choreLine(committed.Chore, next))
	}
	if committed.RebootsPutOff != next.RebootsPutOff {
		lines = append(lines, "put required reboots off until "+time.Unix(next.RebootsPutOff, 0).UTC().Format(time.RFC3339))
	}
	if committed.GracefulShutdown != next.GracefulShutdown {
		lines = append(lines, "have the kubelets stop their pods in order when a host shuts down")
	}
	members := committed.HostsByID()
	for _, h := range next.Hosts {
		switch was := members[h.ID].Maintenance; {
		case h.Maintenance && !was:
			lines = append(lines, "drain "+h.Address+", and hold it out for maintenance")
		case was && !h.Maintenance:
			lines = append(lines, "end the maintenance of "+h.Address)
		}
	}
	return lines
}

func choreLine(before plan.Chore, next plan.Spec) string {
	chore := next.Chore
	hosts := plan.NameSome(addressesOf(lists.Filter(next.Hosts, func(h plan.Host) bool { return slices.Contains(chore.Hosts, h.ID) })))
	switch {
	case len(chore.Hosts) == 0:
		return "call off the " + before.Operation()
	case chore.Restart != "":
		return "restart " + chore.Restart + " on " + hosts
	case chore.Run != "":
		return "run a command on " + hosts + ", and reboot each"
	}
	return "reboot " + hosts
}
