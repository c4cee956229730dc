package seeding

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/sealer-seed/sealer/transport/api"
)

// CheckResult is what preflight found.
type CheckResult struct {
	// Table has a row for each finding, errors first. It is empty when there is none.
	Table                   string
	Hosts, Errors, Warnings int
}

// findings collects those of all hosts. It is safe for concurrent use.
type findings struct {
	mu sync.Mutex
	// on holds those that concern no one host under nil.
	on map[*target][]api.Finding
}

func (all *findings) add(t *target, found ...api.Finding) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.on == nil {
		all.on = map[*target][]api.Finding{}
	}
	all.on[t] = append(all.on[t], found...)
}

// failure makes a finding of an error, which by custom ends in its remedy, after a semicolon.
func failure(t *target, check string, err error) api.Finding {
	problem := strings.TrimPrefix(strings.TrimPrefix(err.Error(), t.Name+": "), t.Name+" ")
	f := api.Finding{Check: check, Problem: problem, Remedy: "fix that, and run again"}
	if i := strings.LastIndex(f.Problem, "; "); i >= 0 {
		f.Problem, f.Remedy = f.Problem[:i], f.Problem[i+2:]
	}
	return f
}

// report lays out the findings as one table, with each said once.
func (all *findings) report(targets []*target) CheckResult {
	var distinct []api.Finding
	hosts := map[api.Finding][]*target{}
	for _, t := range append(slices.Clone(targets), nil) {
		for _, f := range all.on[t] {
			hosts[f] = append(hosts[f], t)
			if len(hosts[f]) == 1 {
				distinct = append(distinct, f)
			}
		}
	}
	report := CheckResult{Hosts: len(targets)}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	rows := func(level string, warning bool) (count int) {
		for _, f := range distinct {
			if f.Warning != warning {
				continue
			}
			count++
			if hosts[f][0] != nil {
				f.Problem = names(hosts[f]) + ": " + f.Problem
			}
			fmt.Fprintf(w, "%s\t%s\t%s\n\t\tnext: %s\n", level, oneLine(f.Check), oneLine(f.Problem), oneLine(f.Remedy))
		}
		return count
	}
	report.Errors = rows("error", false)
	report.Warnings = rows("warning", true)
	_ = w.Flush() // a Builder does not fail
	report.Table = strings.TrimSuffix(text.String(), "\n")
	return report
}

// oneLine keeps a host's words from breaking the table or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
