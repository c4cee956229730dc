package progress

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Cluster is one of several, as `status -o json` prints it. It has a Status or an Error.
type Cluster struct {
	File string `json:"file"`
	// Name is empty if the file cannot be read.
	Name   string       `json:"name,omitempty"`
	Status *plan.Status `json:"status,omitempty"`
	Error  string       `json:"error,omitempty"`
}

// WriteClusters prints a row for each.
func WriteClusters(w io.Writer, clusters []Cluster) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tSTATE\tHOSTS\tKUBERNETES\tGENERATION\tIMAGE\tDETAIL")
	for _, c := range clusters {
		cells := []string{cmp.Or(c.Name, c.File), "unknown", "-", "-", "-", "-", c.Error}
		if s := c.Status; s != nil {
			ready := lists.Filter(s.Hosts, func(h plan.HostStatus) bool { return h.Ready })
			hosts := fmt.Sprintf("%d/%d", len(ready), len(s.Hosts))
			cells = []string{c.Name, stateOf(*s), hosts, cmp.Or(versions(*s), "-"), fmt.Sprint(s.Generation), cmp.Or(s.Image, "-"), headline(*s)}
		}
		fmt.Fprintln(table, strings.Join(lists.Map(cells, firstLine), "\t"))
	}
	_ = table.Flush() // a Builder does not fail
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return Printable(line)
}

func stateOf(s plan.Status) string {
	state := "not ready"
	if s.Ready {
		state = "ready"
	}
	if s.Paused {
		state += ", paused"
	}
	return state
}

// versions has two during an upgrade.
func versions(s plan.Status) string {
	all := lists.Without(lists.Map(s.Hosts, func(h plan.HostStatus) string { return h.Kubernetes }), "")
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ",")
}

// headline is the one thing that most needs the operator.
func headline(s plan.Status) string {
	if h, found := lists.Find(s.Hosts, func(h plan.HostStatus) bool { return h.Error != "" }); found && s.Quorum {
		return h.Address + ": " + h.Error
	}
	if detail := clusterDetail(s); detail != "" || len(s.Warnings) == 0 {
		return detail
	}
	return "warning: " + s.Warnings[0]
}
