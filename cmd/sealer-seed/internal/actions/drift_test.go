package actions

import (
	"context"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// Drift mends one object a call, as if each needed the one before it. It refuses one that is named so.
func (m *machine) Drift(_ context.Context, request *api.DriftRequest) (*api.DriftResponse, error) {
	asked, err := api.Decode[[]plan.Drift](request.GetMendJson())
	var report plan.DriftReport
	switch {
	case m.site.driftUnseen:
		return &api.DriftResponse{ReportJson: api.Encode(plan.DriftReport{Unchecked: []string{"the API is away"}})}, err
	case len(asked) > 0 && asked[0].Object.Name == "refused":
		report.Failures = []string{"a webhook says no"}
	case len(asked) > 0:
		report.Mended = asked[:1]
	}
	m.site.drift = lists.Filter(m.site.drift, func(d plan.Drift) bool { return m.site.driftReturns || !hasObject(report.Mended, d) })
	report.Drift = m.site.drift
	return &api.DriftResponse{ReportJson: api.Encode(report)}, err
}

func deleted(name, risk string) plan.Drift {
	return plan.Drift{Object: plan.Object{Kind: "Thing", Name: name}, Addon: "CoreDNS", Deleted: true, Risk: risk}
}

func (s *site) wantPlan(want string) {
	s.t.Helper()
	f := s.open("m1")
	defer f.Close()
	planned, err := Plan(s.t.Context(), f, ApplyOptions{})
	if got := strings.Join(planned.Lines, "\n"); err != nil || got != want {
		s.t.Errorf("the plan is %q, want %q: %v", got, want, err)
	}
}

func TestPlanShowsDriftAndApplyMendsIt(t *testing.T) {
	s := running(t, 1, "m1")
	scaled := plan.Drift{Addon: "CoreDNS", Controller: "keda"}
	s.with(func() { s.drift = []plan.Drift{deleted("a", ""), scaled, deleted("b", "")} })
	s.wantPlan("drift: the Thing a (CoreDNS) was deleted\ndrift: the Thing b (CoreDNS) was deleted")
	outcome, err := s.apply(t.Context(), ApplyOptions{}, "m1")
	if err != nil || !outcome.Changed || len(s.made("Apply")) > 0 {
		t.Errorf("apply gave %+v, %v, and called %v", outcome, err, s.made("Apply"))
	}
	s.wantPlan("")

	s.with(func() { s.drift = []plan.Drift{deleted("refused", "")} })
	_, err = s.apply(t.Context(), ApplyOptions{}, "m1")
	fleettest.WantError(t, "apply", err, "a webhook says no")
}

func TestApplyPutsBackNothingEmptyThatItHasNotAskedAbout(t *testing.T) {
	s := running(t, 1, "m1")
	s.with(func() { s.drift = []plan.Drift{deleted("data", "it would be empty")} })
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1")
	fleettest.WantError(t, "apply", err, "put back Thing data (it would be empty)")

	_, err = s.apply(t.Context(), ApplyOptions{Confirm: func(string) error {
		s.with(func() { s.drift = append(s.drift, deleted("later", "it would be empty")) })
		return nil
	}}, "m1")
	fleettest.WantError(t, "apply with a yes", err, "that has come up meanwhile")
	s.wantPlan("drift: the Thing later (CoreDNS) was deleted; apply asks before it puts that back, as it would be empty")
}

func TestApplyFailsIfWhatItPutsBackGoesAgain(t *testing.T) {
	s := running(t, 1, "m1")
	s.with(func() { s.drift, s.driftReturns = []plan.Drift{deleted("a", "")}, true })
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1")
	fleettest.WantError(t, "apply", err, "stop what deletes it")
}

func TestApplyDoesNotTakeAFailedLookForAMend(t *testing.T) {
	s := running(t, 1, "m1")
	s.with(func() { s.drift = []plan.Drift{deleted("data", "it would be empty")} })
	_, err := s.apply(t.Context(), ApplyOptions{Confirm: func(string) error {
		s.with(func() { s.driftUnseen = true })
		return nil
	}}, "m1")
	fleettest.WantError(t, "apply", err, "may not be mended: the API is away")
}
