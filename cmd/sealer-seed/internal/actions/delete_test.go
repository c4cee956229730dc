package actions

import (
	"errors"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
)

func TestACloudClusterThatRefusesTheLoginIsDeletedOnlyByForce(t *testing.T) {
	f, _ := fleettest.New(t)
	account := fleettest.InCloud(f, fleettest.PublicMaster(t, fleettest.LockedAddress(t)))
	fleettest.WantError(t, "unforced", Delete(t.Context(), f, false, yes), "--force")
	fleettest.WantError(t, "the question", Delete(t.Context(), f, true, errors.New), "made 9 day(s) ago")
	if account.Acts() != "" {
		t.Fatalf("it did %q", account.Acts())
	}
	fleettest.WantError(t, "forced", Delete(t.Context(), f, true, yes), "")
	if account.Acts() != "destroy" {
		t.Errorf("it did %q", account.Acts())
	}
}

func TestDeleteUninstallsTheListedHostsAfterAYes(t *testing.T) {
	t.Parallel()
	s := running(t, 3, "m1", "w1", "w2")
	f := s.open("m1", "w1")
	defer f.Close()
	err := Delete(t.Context(), f, false, errors.New)
	fleettest.WantError(t, "with a no", err, "with its etcd data, from "+s.machines[0].address+", "+s.machines[1].address)
	if got := s.made("uninstall"); got != nil {
		t.Errorf("with a no it did %q", got)
	}
	fleettest.WantError(t, "with a yes", Delete(t.Context(), f, false, yes), "")
	if got := slices.Sorted(slices.Values(s.made("uninstall"))); !slices.Equal(got, []string{"m1 uninstall", "w1 uninstall"}) {
		t.Errorf("with a yes it did %q", got)
	}
}
