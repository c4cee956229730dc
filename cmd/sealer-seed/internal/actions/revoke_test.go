package actions

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Issued has what only this master knows, beside what all do.
func (m *machine) Issued(context.Context, *api.IssuedRequest) (*api.IssuedResponse, error) {
	later := time.Now().Add(time.Hour)
	known := []plan.Kubeconfig{
		{Name: "ann-aaaaaaaaaaaa", User: "ann", Expires: later},
		{Name: "bob-bbbbbbbbbbbb", User: "bob", Expires: time.Now().Add(-time.Hour)},
		{Name: "admin-cccccccccccc", User: "admin", Groups: []string{plan.PrivilegedGroup}, Expires: later},
	}
	if m.name == "m2" {
		known = append(known, plan.Kubeconfig{Name: "ann-dddddddddddd", User: "ann", Issued: time.Now(), Expires: later})
	}
	return &api.IssuedResponse{KubeconfigsJson: api.Encode(known)}, nil
}

// Revoke awaits a master at every other call.
func (m *machine) Revoke(context.Context, *api.RevokeRequest) (*api.RevokeResponse, error) {
	if m.site.revocations++; m.site.revocations%2 == 1 {
		return &api.RevokeResponse{Awaited: []string{"m2: it has not confirmed that yet"}}, nil
	}
	return &api.RevokeResponse{}, nil
}

func TestRevokeNamesOnlyWhatIsRefused(t *testing.T) {
	s := running(t, 2, "m1", "m2")
	f := s.open("m1", "m2")
	defer f.Close()
	for _, test := range []struct {
		name     string
		unlisted bool
		want     []string
		failure  string
	}{
		{name: "ann", want: []string{"ann-aaaaaaaaaaaa", "ann-dddddddddddd"}},
		{name: "ann-dddddddddddd", want: []string{"ann-dddddddddddd"}},
		{name: "admin", failure: "admin-cccccccccccc still works"},
		{name: "eve-eeeeeeeeeeee", failure: "no kubeconfig has the name"},
		{name: "eeeeeeeeeeee", unlisted: true, want: []string{"eeeeeeeeeeee"}},
		{name: "eve", unlisted: true, failure: "12 hexadecimal digits"},
	} {
		names, err := Revoke(t.Context(), f, test.name, test.unlisted)
		fleettest.WantError(t, test.name, err, test.failure)
		s.with(func() {
			if !slices.Equal(names, test.want) || s.revocations%2 == 1 {
				t.Errorf("%s: it names %q, after %d calls", test.name, names, s.revocations)
			}
		})
	}
	listed, err := Kubeconfigs(t.Context(), f)
	if err != nil || len(listed) != 3 {
		t.Errorf("it lists %+v: %v", listed, err)
	}
}

func TestNewAgentsAloneLeaveTheNewDefaultsToTheNextApply(t *testing.T) {
	s := running(t, 2, "m1", "w1")
	s.with(func() {
		s.state.Spec.CheckCredentials, s.state.Spec.Hardened, s.state.Spec.GracefulShutdown = false, false, false
	})
	for _, upgrade := range []bool{true, false} {
		_, err := s.apply(t.Context(), ApplyOptions{UpgradeAgents: upgrade}, "m1", "w1")
		fleettest.WantError(t, "apply", err, "")
		s.with(func() {
			spec := s.state.Spec
			if spec.CheckCredentials == upgrade || spec.Hardened == upgrade || spec.GracefulShutdown == upgrade {
				t.Errorf("with --upgrade-agents=%t, the spec is %+v", upgrade, spec)
			}
		})
	}
}
