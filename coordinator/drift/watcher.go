// Package drift has the leader compare the addons' objects with what the spec declares, and put back what was deleted or edited.
//
// A look reads only metadata, and has the API compare just the objects that have changed since the last.
// Whether the leader may mend something is the planner's to say. The labels and taints of Nodes it mends with a task.
package drift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
)

const (
	// Tick is how often Reconcile is to be called. Drift must outlast one to be mended, so a `kubectl replace --force` can finish.
	Tick = 5 * time.Second
	// lookInterval is how often an addon is looked at. For the operator's it grows by restPerObject, which bounds the requests a second.
	lookInterval  = 15 * time.Second
	restPerObject = 200 * time.Millisecond
	// workTimeout bounds a look at one addon, or the mending of all. What it has done by then counts.
	workTimeout = time.Minute
	// kindsLifetime is how long the API's list of kinds is used while nothing is amiss.
	kindsLifetime = 5 * time.Minute
)

// Leader is the leader term that a Watcher belongs to.
type Leader interface {
	tasks.Leader
	// NoteDrift records Observed.Drift.
	NoteDrift(map[planner.Addon][]plan.Drift)
}

// Watcher finds and mends drift for one leader term.
type Watcher struct {
	leader  Leader
	connect func() (*kube.Client, error)
	render  func(context.Context, fsm.State, planner.Addon) ([]*manifest.Object, error)

	// busy guards the rest.
	busy      *semaphore.Weighted
	api       *kube.Inspector
	connected time.Time
	surveys   map[planner.Addon]*survey
	// lasting has, by addon, what has failed at its last looks.
	lasting map[planner.Addon][]string
}

// Local watches with the credentials of the master that this process runs on.
func Local(leader Leader) *Watcher {
	return &Watcher{
		leader: leader, connect: kube.Connect, render: tasks.Local(leader).Render,
		busy: semaphore.NewWeighted(1), surveys: map[planner.Addon]*survey{}, lasting: map[planner.Addon][]string{},
	}
}

// Reconcile looks at the addons that are due, and mends what the leader may.
func (w *Watcher) Reconcile(ctx context.Context) error {
	if err := w.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.busy.Release(1)
	state, o := w.leader.State(), w.leader.Observed()
	if state.APIOpen && o.Nodes == nil {
		return nil
	}
	var due []target
	for _, l := range w.look(ctx, state, o, func(s *survey) bool { return !o.Now.Before(s.due) }) {
		s := l.survey
		s.due, w.lasting[s.addon] = o.Now.Add(w.interval(s.addon)), nil
		// A failure that passes, as when an API server restarts, is worth no warning.
		if len(l.before.unchecked) > 0 {
			w.lasting[s.addon] = slices.Clone(s.unchecked)
		}
		for _, t := range s.targets() {
			switch seen := slices.ContainsFunc(l.before.drift, t.isAbout); {
			case !seen:
				s.due = o.Now
			case planner.MayMend(state, t.Drift):
				due = append(due, t)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	done := w.mend(ctx, state, due)
	for _, f := range done.failures {
		w.lasting[f.addon] = append(w.lasting[f.addon], f.text)
	}
	change := done.change
	change.Counted, change.At = lists.Map(done.mended, func(d plan.Drift) string { return planner.MendKey(d.Object) }), o.Now.UTC()
	return errors.Join(w.record(change, done.mended, ""), w.tidy(), w.warning())
}

func (w *Watcher) interval(addon planner.Addon) time.Duration {
	objects := 0
	for _, s := range w.surveys {
		objects += len(s.declared)
	}
	if addon.Kind.IsOwn() {
		return lookInterval
	}
	return max(lookInterval, time.Duration(objects)*restPerObject)
}

// look is a survey that has just been renewed, and what it had found before.
type look struct {
	survey *survey
	before findings
}

// look renews the surveys that are due, and gives them in the order of their addons.
func (w *Watcher) look(ctx context.Context, state fsm.State, o planner.Observed, due func(*survey) bool) (looks []look) {
	defer w.publish()
	addons := planner.WatchedAddons(state, o)
	w.keepSurveysOf(state, addons)
	if !slices.ContainsFunc(slices.Collect(maps.Values(w.surveys)), due) {
		return nil
	}
	claimed := map[plan.Object]bool{}
	for _, a := range slices.Backward(addons) {
		names := state.Addons[a.Name].Objects
		if s := w.surveys[a.Addon]; s != nil {
			if due(s) {
				looks = append(looks, look{s, s.findings})
				w.renew(ctx, state, s, claimed, o.Now)
			}
			names = slices.Concat(names, s.names)
		}
		for _, name := range names {
			claimed[name.Key()] = true
		}
	}
	slices.Reverse(looks)
	return looks
}

func (w *Watcher) keepSurveysOf(state fsm.State, addons []planner.WatchedAddon) {
	kept := map[planner.Addon]*survey{}
	for _, a := range addons {
		if !a.Comparable {
			continue
		}
		s, record := w.surveys[a.Addon], state.Addons[a.Name]
		if s == nil {
			s = &survey{addon: a.Addon, verdicts: map[plan.Object]verdict{}}
		}
		if a.Kind == planner.ChartAddon {
			s.release = state.Spec.Charts[a.Index].Release()
		}
		s.inherited, kept[a.Addon] = !record.AdoptedKnown && !record.Matched, s
	}
	w.surveys = kept
	maps.DeleteFunc(w.lasting, func(a planner.Addon, _ []string) bool { return kept[a] == nil })
}

// renew believes news only from a new connection. An older one may lack a kind, or have a certificate that has been replaced.
func (w *Watcher) renew(ctx context.Context, state fsm.State, s *survey, claimed map[plan.Object]bool, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	if now.Sub(w.connected).Abs() > kindsLifetime {
		w.api = nil
	}
	found, err := w.find(ctx, state, s, claimed, now)
	if !w.connected.Equal(now) && (err != nil || !reflect.DeepEqual(found, s.findings)) {
		w.api = nil
		found, err = w.find(ctx, state, s, claimed, now)
	}
	if err != nil {
		found = findings{s.drift, []string{fmt.Sprintf("%s was not checked for drift: %v", s.addon.Name, err)}, true}
	}
	s.findings = found
}

func (w *Watcher) find(
	ctx context.Context,
	state fsm.State,
	s *survey,
	claimed map[plan.Object]bool,
	now time.Time,
) (_ findings, err error) {
	if w.api == nil {
		client, err := w.connect()
		if err != nil {
			return findings{}, err
		}
		api, err := parallel.Race(ctx, client.Inspector)
		if err != nil {
			return findings{}, err
		}
		w.api, w.connected = api, now
	}
	switch {
	case s.addon.Kind == planner.ChartAddon:
		s.contents, err = w.api.Contents(ctx, s.release, s.contents)
	case s.rendered == nil:
		s.rendered, err = w.render(ctx, state, s.addon)
	}
	if err != nil {
		return findings{}, err
	}
	return s.compare(ctx, w.api, claimed)
}

func (w *Watcher) publish() {
	found := map[planner.Addon][]plan.Drift{}
	for addon, s := range w.surveys {
		if len(s.drift) > 0 {
			found[addon] = s.drift
		}
	}
	w.leader.NoteDrift(found)
}

// tidy forgets old mends, and lets the leader mend an addon of the first release from when it has no drift.
func (w *Watcher) tidy() error {
	var change fsm.RecordMends
	for addon, s := range w.surveys {
		if s.failed {
			return nil
		}
		if s.inherited && len(s.unchecked) == 0 && len(s.declared) > 0 && !slices.ContainsFunc(s.drift, plan.Drift.IsChange) {
			change.Matched = append(change.Matched, addon.Name)
		}
	}
	change.Forgotten = planner.StaleMends(w.leader.State(), w.leader.Observed())
	if len(change.Matched)+len(change.Forgotten) == 0 {
		return nil
	}
	return w.leader.Commit(change)
}

// warning is the first of the lasting failures.
func (w *Watcher) warning() error {
	all := slices.Concat(slices.Collect(maps.Values(w.lasting))...)
	switch len(all) {
	case 0:
		return nil
	case 1:
		return errors.New(all[0])
	}
	return fmt.Errorf("%s (and %d more)", slices.Min(all), len(all)-1)
}
