package preflight

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// Result is what preflight found.
type Result struct {
	// Table has a row for each finding, errors first. It is empty when there is none.
	Table                   string
	Rows                    []Row
	Hosts, Errors, Warnings int
}

// Row is one finding, with the hosts that have it.
type Row struct {
	// Level is error or warning.
	Level   string   `json:"level"`
	Check   string   `json:"check"`
	Hosts   []string `json:"hosts"`
	Problem string   `json:"problem"`
	Remedy  string   `json:"remedy"`
}

// Findings collects those of all hosts. The zero value is empty, and it is safe for concurrent use.
type Findings struct {
	mu sync.Mutex
	on map[*fleet.Host][]api.Finding
}

// Add records findings about a host or, if that is nil, about no one host.
func (found *Findings) Add(h *fleet.Host, more ...api.Finding) {
	found.mu.Lock()
	defer found.mu.Unlock()
	if found.on == nil {
		found.on = map[*fleet.Host][]api.Finding{}
	}
	found.on[h] = append(found.on[h], more...)
}

// failure makes a finding of an error, which by custom ends in its remedy, after a semicolon.
func failure(h *fleet.Host, check string, err error) api.Finding {
	problem := strings.TrimPrefix(strings.TrimPrefix(err.Error(), h.Name+": "), h.Name+" ")
	f := api.Finding{Check: check, Problem: problem, Remedy: "fix that, and run again"}
	if i := strings.LastIndex(f.Problem, "; "); i >= 0 {
		f.Problem, f.Remedy = f.Problem[:i], f.Problem[i+2:]
	}
	return f
}

// Report lays out the findings as one table, with each said once.
func (found *Findings) Report(hosts fleet.Hosts) Result {
	var distinct []api.Finding
	about := map[api.Finding]fleet.Hosts{}
	for _, h := range append(slices.Clone(hosts), nil) {
		for _, f := range found.on[h] {
			about[f] = append(about[f], h)
			if len(about[f]) == 1 {
				distinct = append(distinct, f)
			}
		}
	}
	var text strings.Builder
	var rows []Row
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	writeRows := func(level string, findings []api.Finding) {
		for _, f := range findings {
			row := Row{level, f.Check, []string{}, f.Problem, f.Remedy}
			if about[f][0] != nil {
				row.Hosts, f.Problem = about[f].NameList(), about[f].Names()+": "+f.Problem
			}
			rows = append(rows, row)
			fmt.Fprintf(w, "%s\t%s\t%s\n\t\tnext: %s\n", level, oneLine(f.Check), oneLine(f.Problem), oneLine(f.Remedy))
		}
	}
	errs := lists.Filter(distinct, func(f api.Finding) bool { return !f.Warning })
	warnings := lists.Without(distinct, errs...)
	writeRows("error", errs)
	writeRows("warning", warnings)
	_ = w.Flush() // a Builder does not fail
	return Result{Table: strings.TrimSuffix(text.String(), "\n"), Rows: rows, Hosts: len(hosts), Errors: len(errs), Warnings: len(warnings)}
}

// oneLine keeps a host's words from breaking the table or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
