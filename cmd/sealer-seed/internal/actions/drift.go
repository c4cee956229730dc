package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// crdDelay lets the API serve the kind of a CRD that has just been put back.
const crdDelay = 2 * time.Second

// callDrift has the leader look for drift, and mend that which is named.
func callDrift(ctx context.Context, gateway *fleet.Host, mend []plan.Drift) (plan.DriftReport, error) {
	response, err := gateway.Cluster.Drift(ctx, &api.DriftRequest{MendJson: api.Encode(mend), By: operator()}, api.LargeView())
	if err != nil {
		return plan.DriftReport{}, gateway.Failed("look for drift", err)
	}
	return api.Decode[plan.DriftReport](response.GetReportJson())
}

// mayHaveDrift reports whether there is a cluster to compare. A restore applies every addon anew.
func (p proposal) mayHaveDrift(options ApplyOptions) bool {
	return p.committed.Installed() && options.restore == nil
}

// findDrift gives the drift that apply would mend, and notes the rest. It only warns if it cannot look, as this apply may repair the API.
func (p proposal) findDrift(ctx context.Context, f *fleet.Fleet, options ApplyOptions) plan.DriftReport {
	if !p.mayHaveDrift(options) {
		return plan.DriftReport{}
	}
	report, err := callDrift(ctx, p.committed.Gateway, nil)
	if err != nil {
		report.Unchecked = []string{err.Error()}
	}
	for _, line := range report.Unchecked {
		f.Notef("warning: %s", line)
	}
	committed := p.committed.Spec
	found := planner.DriftUnder(committed, p.next, manifest.Dropped(committed.Manifests, p.next.Manifests), report.Drift)
	for _, d := range found {
		if !d.IsChange() {
			f.Notef("note: %s", d)
		}
	}
	report.Drift = lists.Filter(found, plan.Drift.IsChange)
	return report
}

// driftLines are those of a plan.
func driftLines(drift []plan.Drift) []string {
	return lists.Map(drift, func(d plan.Drift) string {
		if d.Risk != "" {
			return fmt.Sprintf("drift: %s; apply asks before it puts that back, as %s", d, d.Risk)
		}
		return "drift: " + d.String()
	})
}

// mending is the part of an apply that mends drift.
type mending struct {
	fleet *fleet.Fleet
	// applies is false if there is no cluster to compare.
	applies bool
	// shown is the drift that the operator has seen and agreed to, and done what has been mended since.
	shown, done []plan.Drift
	// recent is the part of done that the last call of mend has added.
	recent []plan.Drift
}

// askAboutDrift stands between what was lost and an empty successor that would pass for it.
func (p proposal) askAboutDrift(ctx context.Context, f *fleet.Fleet, options ApplyOptions) (*mending, error) {
	m := &mending{fleet: f, applies: p.mayHaveDrift(options), shown: p.findDrift(ctx, f, options).Drift}
	for _, line := range driftLines(m.shown) {
		f.Progress.Note(line)
	}
	var risks []string
	byRisk := map[string][]plan.Object{}
	for _, d := range m.shown {
		if d.Risk != "" && byRisk[d.Risk] == nil {
			risks = append(risks, d.Risk)
		}
		byRisk[d.Risk] = append(byRisk[d.Risk], d.Object)
	}
	if len(risks) == 0 {
		return m, nil
	}
	questions := lists.Map(risks, func(risk string) string { return plan.NameSome(byRisk[risk]) + " (" + risk + ")" })
	return m, options.Confirm("put back " + strings.Join(questions, ", and "))
}

// begin comes before the wait for the cluster, which may lack what it needs to become ready.
func (m *mending) begin(ctx context.Context, outcome *Outcome) error {
	if len(m.shown) == 0 {
		return nil
	}
	return m.mend(ctx, outcome)
}

// finish mends what needed an addon to come up first, or has drifted meanwhile, and waits for that.
func (m *mending) finish(ctx context.Context, outcome *Outcome) error {
	if !m.applies || (len(m.shown) == 0 && outcome.Status.Ready) {
		return nil
	}
	err := m.mend(ctx, outcome)
	if err == nil {
		outcome.Status, err = follow(ctx, m.fleet, outcome.remaining, outcome.Status.Generation)
	}
	if err != nil || outcome.Status.Ready {
		return err
	}
	return requireObjects(ctx, outcome.remaining)
}

// requireObjects tells a cluster that lacks a declared object from one that only awaits its pod network. Neither is ready.
func requireObjects(ctx context.Context, hosts fleet.Hosts) error {
	v, err := hosts.AwaitView(ctx)
	if err != nil {
		return err
	}
	report, err := callDrift(ctx, v.Gateway, nil)
	gone := lists.Filter(report.Drift, func(d plan.Drift) bool { return d.Deleted })
	if len(gone) == 0 {
		return err
	}
	return fmt.Errorf("%s\nstop what deletes it, or take it out of the Clusterfile, and apply again", plan.NameSome(gone))
}

// mend goes on for as long as it gets anywhere, since an object may need another. It mends each only once, and so never fights.
func (m *mending) mend(ctx context.Context, outcome *Outcome) error {
	v, err := outcome.remaining.AwaitView(ctx)
	if err != nil {
		return err
	}
	// What was mended before a rollout may have gone again in it, as a Pod does in a drain.
	m.recent = nil
	for {
		report, err := callDrift(ctx, v.Gateway, nil)
		if err != nil {
			return err
		}
		left := m.left(report)
		if len(left) == 0 {
			return m.unconfirmed(report)
		}
		if v.Status.Paused {
			return fmt.Errorf("%s, and the cluster is paused; run `sealer-seed resume`, and apply again", plan.NameSome(left))
		}
		report, err = callDrift(ctx, v.Gateway, lists.Filter(left, m.isAgreed))
		if err != nil {
			return err
		}
		if len(report.Mended) == 0 {
			return m.unmended(report)
		}
		m.fleet.Progress.Note(planner.MendedEvent(report.Mended, "").Text)
		m.done, m.recent, outcome.Changed = append(m.done, report.Mended...), append(m.recent, report.Mended...), true
		if slices.ContainsFunc(report.Mended, func(d plan.Drift) bool { return d.Object.Kind == plan.CRDKind }) {
			sleep.For(ctx, crdDelay)
		}
	}
}

func (m *mending) left(report plan.DriftReport) []plan.Drift {
	return lists.Filter(report.Drift, func(d plan.Drift) bool { return d.IsChange() && !hasObject(m.recent, d) })
}

func (m *mending) isAgreed(d plan.Drift) bool {
	return d.Risk == "" || slices.ContainsFunc(m.shown, func(shown plan.Drift) bool { return shown.Object == d.Object && shown.Risk != "" })
}

// unmended is nil if the leader has mended the rest by itself.
func (m *mending) unmended(report plan.DriftReport) error {
	if len(report.Failures) > 0 {
		return fmt.Errorf("%s\nremove the cause, or take it out of the Clusterfile and apply with --prune", strings.Join(report.Failures, "\n"))
	}
	left := m.left(report)
	if len(left) == 0 {
		return m.unconfirmed(report)
	}
	return errors.New(strings.Join(driftLines(left), "\n") + "\nthat has come up meanwhile; apply again")
}

// unconfirmed does not take drift for mended that is only missing from a look that has failed.
func (m *mending) unconfirmed(report plan.DriftReport) error {
	open := lists.Filter(m.shown, func(d plan.Drift) bool { return !hasObject(m.done, d) })
	if len(open) == 0 || len(report.Unchecked) == 0 {
		return nil
	}
	return fmt.Errorf("%s, and may not be mended: %s\napply again", plan.NameSome(open), plan.NameSome(report.Unchecked))
}

func hasObject(list []plan.Drift, d plan.Drift) bool {
	return slices.ContainsFunc(list, func(other plan.Drift) bool { return other.Object == d.Object })
}
