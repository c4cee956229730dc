package progress

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/sealer-seed/sealer/plan"
)

var phases = []plan.Phase{
	plan.PhaseLeave,
	plan.PhasePreflight,
	plan.PhaseFetch,
	plan.PhaseRuntime,
	plan.PhaseControlPlane,
	plan.PhaseJoin,
	plan.PhaseAddons,
	plan.PhaseReady,
	plan.PhaseUnknown,
}

const anyWidth = math.MaxInt

// hostTable gives a header and a line for each host. It leaves the Nodes' names out if they would push the details past a column.
func hostTable(hosts []plan.HostStatus, detailsAt int) (lines []string) {
	// The longest phase counts from the start, so that the layout holds still.
	address, node, role, others := 0, 0, len(plan.Master), len("  "+"  "+"  "+plan.PhaseControlPlane+"  ")
	for _, h := range hosts {
		address, node, role = max(address, len(h.Address)), max(node, len(h.NodeName)), max(role, len(roleOf(h)))
	}
	others += role
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(host, name, role string, phase plan.Phase, detail string) {
		if address+node+others <= detailsAt {
			host += "\t" + name
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", host, role, phase, detail)
	}
	row("HOST", "NODE", "ROLE", "PHASE", "")
	for _, h := range hosts {
		row(h.Address, h.NodeName, roleOf(h), h.Phase, detail(h))
	}
	_ = w.Flush() // a Builder does not fail
	for line := range strings.Lines(text.String()) {
		lines = append(lines, Printable(strings.TrimRight(line, " \n")))
	}
	return lines
}

// roleOf adds any pool, as in node/gpu.
func roleOf(h plan.HostStatus) string { return strings.TrimSuffix(string(h.Roles[0])+"/"+h.Pool, "/") }

func phaseCounts(hosts []plan.HostStatus) string {
	count, failing := map[plan.Phase]int{}, 0
	for _, h := range hosts {
		count[h.Phase]++
		if troubled(h) {
			failing++
		}
	}
	var parts []string
	for _, phase := range phases {
		if count[phase] > 0 {
			parts = append(parts, fmt.Sprintf("%s %d", phase, count[phase]))
		}
	}
	if failing > 0 {
		return fmt.Sprintf("%d failing; %s", failing, strings.Join(parts, ", "))
	}
	return strings.Join(parts, ", ")
}

func troubled(h plan.HostStatus) bool { return (h.Unreachable && !h.Maintenance) || h.Failure != nil }

func barrierLine(b plan.BarrierStatus) string {
	return fmt.Sprintf("barrier %s: %d host(s) wait for %s", b.Name, b.Hosts, b.WaitsFor)
}

func leadership(status plan.Status) string {
	if status.Quorum {
		return "led by " + status.Leader
	}
	return "no quorum"
}

func detail(h plan.HostStatus) string {
	switch {
	case h.Maintenance:
		return h.Activity
	case h.Unreachable:
		return "does not answer"
	case h.Paused:
		return "paused"
	case h.Failure != nil:
		return retrying(*h.Failure)
	// The steps run while the image is still arriving.
	case h.Fetched < h.Needed:
		return strings.TrimSpace(fmt.Sprintf("%d%% of %d MiB  %s", percent(h.Fetched, h.Needed), h.Needed>>20, h.Activity))
	}
	return h.Activity
}

func clusterDetail(status plan.Status) string {
	switch {
	case status.Failure != nil:
		return retrying(*status.Failure)
	case status.Waiting != "":
		return "waiting for " + status.Waiting
	}
	return ""
}

func retrying(f plan.Failure) string {
	cause, _, _ := strings.Cut(f.Message, "\n")
	return fmt.Sprintf("retrying %s: %s", f.Step, Printable(cause))
}

// Printable keeps a host's output from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
