package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/sealer-seed/sealer/plan"
)

// WriteStatus prints a status whole: a summary, a table, and every failure in full.
func WriteStatus(w io.Writer, name string, status plan.Status) {
	state := "ready"
	if !status.Ready {
		state = strings.TrimSuffix("not ready, "+clusterDetail(status), ", ")
	}
	if status.Paused {
		state += ", paused"
	}
	quorum := "no quorum"
	if status.Quorum {
		quorum = "led by " + status.Leader
	}
	fmt.Fprintf(w, "%s (%s): %s; generation %d, %s\n\n", name, status.ClusterID, state, status.Generation, quorum)
	fmt.Fprintln(w, strings.Join(hostLines(status.Hosts, len(status.Hosts)+1), "\n"))
	for _, h := range status.Hosts {
		if h.Error != "" {
			fmt.Fprintf(w, "\n%s: %s\n", h.Address, printable(h.Error))
		}
	}
	for _, h := range status.Hosts {
		if n := len(h.Events); n > 0 {
			fmt.Fprintf(w, "\n%s, last event: %s %s\n", h.Address, h.Events[n-1].Time.Format(time.RFC3339), printable(h.Events[n-1].Text))
		}
	}
	for _, warning := range status.Warnings {
		fmt.Fprintf(w, "\nwarning: %s\n", printable(warning))
	}
	if status.Failure != nil {
		fmt.Fprintf(w, "\nthe leader: %s\n", printable(status.Failure.String()))
	}
}

// hostLines lays out the hosts in at most limit lines. If they do not fit, the unfinished come first.
func hostLines(hosts []plan.HostStatus, limit int) []string {
	var footer []string
	if len(hosts)+1 > limit {
		unfinished := slices.DeleteFunc(slices.Clone(hosts), func(h plan.HostStatus) bool { return h.Done })
		footer = []string{fmt.Sprintf("%d of %d hosts are done", len(hosts)-len(unfinished), len(hosts))}
		hosts = unfinished[:max(0, min(len(unfinished), limit-2))]
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "HOST\tNODE\tROLE\tPHASE\t")
	for _, h := range hosts {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", h.Address, h.NodeName, h.Roles[0], h.Phase, detail(h))
	}
	_ = w.Flush() // a Builder does not fail
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return append(lines, footer...)
}

func detail(h plan.HostStatus) string {
	switch {
	case h.Silent:
		return "does not answer"
	case h.Paused:
		return "paused"
	case h.Failure != nil:
		return retrying(*h.Failure)
	case h.Activity == string(plan.FetchLayers) && h.Needed > 0:
		return fmt.Sprintf("%d%% of %d MiB", percent(h.Fetched, h.Needed), h.Needed>>20)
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
	return fmt.Sprintf("retrying %s: %s", f.Step, printable(cause))
}

// printable keeps a host's output from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
