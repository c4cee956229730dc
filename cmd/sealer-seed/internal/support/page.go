package support

import (
	"bytes"
	"cmp"
	_ "embed" // the page
	"fmt"
	"html/template"
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

//go:embed page.html
var pageSource string

// shownEvents leaves the older ones to events.json.
const shownEvents = 200

type pageData struct {
	Contents
	Cluster  string
	Taken    time.Time
	Episodes []*episode
	Senders  []traffic
}

func (a *Archive) page(f Contents) ([]byte, error) {
	page := template.Must(template.New("page").Funcs(template.FuncMap{
		"scrub":   func(text any) string { return a.scrub.text(fmt.Sprint(text)) },
		"when":    func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"seconds": func(from, to time.Time) string { return fmt.Sprintf("%.1f s", to.Sub(from).Seconds()) },
		"mib":     func(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) },
	}).Parse(pageSource))
	f.Events = f.Events[max(0, len(f.Events)-shownEvents):]
	var out bytes.Buffer
	err := page.Execute(&out, pageData{Contents: f, Cluster: a.cluster, Taken: a.taken, Episodes: episodes(f.Histories), Senders: senders(f)})
	return out.Bytes(), err
}

// lane is one row of a timeline: a host's steps, or the tasks that it ran as the leader.
type lane struct {
	Host  string
	Tasks bool
	Bars  []bar
}

// bar places a work, in percent of its episode.
type bar struct {
	Work        *work
	Left, Width float64
}

func (e *episode) percent(d time.Duration) float64 {
	return float64(10000*d.Microseconds()/max(e.Ended.Sub(e.Began).Microseconds(), 1)) / 100
}

// Lanes puts the leaders' first.
func (e *episode) Lanes() (lanes []lane) {
	for _, tasks := range []bool{true, false} {
		bars := map[string][]bar{}
		for _, w := range e.works {
			if w.isTask() == tasks {
				bars[w.Host] = append(bars[w.Host], bar{Work: w, Left: e.percent(w.Began.Sub(e.Began)), Width: e.percent(w.Ended.Sub(w.Began))})
			}
		}
		for _, host := range slices.SortedFunc(maps.Keys(bars), inNaturalOrder) {
			lanes = append(lanes, lane{Host: host, Tasks: tasks, Bars: bars[host]})
		}
	}
	return lanes
}

// inNaturalOrder puts .9 before .10.
func inNaturalOrder(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }

// Ticks gives the time at the start of each fifth.
func (e *episode) Ticks() (ticks []time.Time) {
	for i := range time.Duration(5) {
		ticks = append(ticks, e.Began.Add(e.Ended.Sub(e.Began)*i/5))
	}
	return ticks
}

// Slowest is the critical path less the works that took under a hundredth of the episode.
func (e *episode) Slowest() []*work {
	return lists.Filter(e.Path, func(w *work) bool { return e.percent(w.Ended.Sub(w.Began)) >= 1 })
}

// Phases is for the legend.
func (pageData) Phases() []plan.Phase {
	return []plan.Phase{plan.PhaseFetch, plan.PhaseRuntime, plan.PhaseControlPlane, plan.PhaseJoin, plan.PhaseAddons, plan.PhaseLeave}
}

// traffic is what a host has sent, and to whom; or, within To, what one host has received of that.
type traffic struct {
	Host  string
	Bytes int64
	To    []traffic
}

// senders adds up what the hosts say that they received, largest first.
func senders(f Contents) (all []traffic) {
	addresses, sent := map[string]string{}, map[string]map[string]int64{}
	for _, h := range f.Status.Hosts {
		addresses[h.NodeName] = h.Address
	}
	for receiver, entries := range f.Histories {
		for _, entry := range entries {
			if t := entry.Transfer; t != nil {
				from := cmp.Or(addresses[t.From], t.From)
				if sent[from] == nil {
					sent[from] = map[string]int64{}
				}
				sent[from][receiver] += t.Bytes
			}
		}
	}
	for from, to := range sent {
		s := traffic{Host: from}
		for _, receiver := range slices.SortedFunc(maps.Keys(to), inNaturalOrder) {
			s.Bytes += to[receiver]
			s.To = append(s.To, traffic{Host: receiver, Bytes: to[receiver]})
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b traffic) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Host, b.Host)) })
	return all
}
