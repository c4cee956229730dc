package progress

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// listedHosts bounds a list of hosts that comes with something else.
const listedHosts = 10

// WriteStatus prints a status whole: a summary, a table, and every failure in full.
func WriteStatus(w io.Writer, name string, status plan.Status) {
	state := "ready"
	if !status.Ready {
		state = strings.TrimSuffix("not ready, "+clusterDetail(status), ", ")
	}
	if status.Paused {
		state += ", paused"
	}
	paragraphs := []string{
		fmt.Sprintf("%s (%s): %s\ngeneration %d, %s", name, status.ClusterID, state, status.Generation, leadership(status)),
		strings.Join(hostTable(status.Hosts, anyWidth), "\n"),
	}
	if len(status.Features) > 0 {
		paragraphs[0] += "\nfeatures: " + strings.Join(status.Features, ", ")
	}
	paragraphs[0] += offSiteLine(status.OffSite)
	if len(status.Hosts) > listedHosts {
		paragraphs = append(paragraphs, phaseCounts(status.Hosts))
	}
	paragraphs = append(paragraphs, lists.Map(status.Operations, operationParagraph)...)
	paragraphs = append(paragraphs, floatingParagraph(status.FloatingStatus)...)
	paragraphs = append(paragraphs, lists.Map(status.Barriers, barrierLine)...)
	for _, h := range status.Hosts {
		if h.Error != "" {
			paragraphs = append(paragraphs, h.Address+": "+h.Error)
		}
	}
	paragraphs = append(paragraphs, lastEvents(status.Hosts)...)
	for _, warning := range status.Warnings {
		paragraphs = append(paragraphs, "warning: "+warning)
	}
	if status.Failure != nil {
		paragraphs = append(paragraphs, "the leader: "+status.Failure.String())
	}
	fmt.Fprintln(w, Printable(strings.Join(paragraphs, "\n\n")))
}

func lastEvents(hosts []plan.HostStatus) (lines []string) {
	last := func(h plan.HostStatus) plan.Event { return h.Events[len(h.Events)-1] }
	hosts = lists.Filter(hosts, func(h plan.HostStatus) bool { return len(h.Events) > 0 })
	slices.SortStableFunc(hosts, func(a, b plan.HostStatus) int { return last(a).Time.Compare(last(b).Time) })
	for _, h := range hosts[max(0, len(hosts)-listedHosts):] {
		lines = append(lines, fmt.Sprintf("%s, last event: %s %s", h.Address, last(h).Time.Format(time.RFC3339), last(h).Text))
	}
	return lines
}

// Unfinished says, in indented lines that each start with a line break, what a cluster is still doing.
func Unfinished(status plan.Status) string {
	hosts := lists.Filter(status.Hosts, func(h plan.HostStatus) bool { return !h.Done })
	slices.SortStableFunc(hosts, byUrgency)
	var text strings.Builder
	for _, h := range hosts[:min(len(hosts), listedHosts)] {
		fmt.Fprintf(&text, "\n  %s: %s %s", h.Address, h.Phase, cmp.Or(h.Error, h.Activity))
	}
	if more := len(hosts) - listedHosts; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	if status.Waiting != "" {
		text.WriteString("\n  the cluster waits for " + status.Waiting)
	}
	return text.String()
}

// WriteEvents prints a line for each event, and its details below it.
func WriteEvents(w io.Writer, events []plan.Event) {
	for _, e := range events {
		if e.Message != "" {
			e.Text += ": " + e.Message
		}
		text := strings.Join(append([]string{e.Text}, e.Details...), "\n")
		who := cmp.Or(e.By, e.Host, "cluster")
		fmt.Fprintln(
			w,
			Printable(fmt.Sprintf("%s  %-9s  %s: %s", e.Time.UTC().Format(time.RFC3339), e.Kind, who, strings.ReplaceAll(text, "\n", "\n    "))),
		)
	}
}
