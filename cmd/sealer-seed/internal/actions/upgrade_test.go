package actions

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// probedCluster has the masters m1 to m3 and the worker w1, with agents of one format.
func probedCluster(format int) agentUpgrade {
	u := agentUpgrade{installed: map[*fleet.Host]string{}, memberList: fleettest.MemberListAt(1,
		plan.Host{ID: "m1", Role: plan.Master}, plan.Host{ID: "m2", Role: plan.Master}, plan.Host{ID: "m3", Role: plan.Master},
		plan.Host{ID: "w1", Role: plan.Worker, NodeName: "w1"})}
	for _, m := range u.memberList.Members {
		h := &fleet.Host{Info: api.AgentInfo{ClusterID: "c", AgentID: m.ID, MemberList: u.memberList, Format: format}}
		h.Name, h.Role, u.installed[h] = m.ID, m.Role, "old"
		u.hosts = append(u.hosts, h)
	}
	return u
}

func TestWhichMastersAnUpgradeNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		format, present int
		begun           bool
		want            string
	}{
		"all":                          {release.Format, 3, false, ""},
		"most, of an older format":     {release.Format - 1, 2, false, ""},
		"most, of this format":         {release.Format, 2, false, "rollback unsafe"},
		"most, once it has begun":      {release.Format, 2, true, ""},
		"too few, though it has begun": {release.Format, 1, true, "needs a majority"},
	} {
		u := probedCluster(c.format)
		u.masters = u.hosts[:c.present]
		if c.begun {
			u.hosts[0].Info.Upgrade = &api.Upgrade{}
		}
		fleettest.WantError(t, name, u.requireMasters(), c.want)
	}
}

func TestAnUpgradeLeavesNoUnlistedMemberBehind(t *testing.T) {
	u := probedCluster(1)
	u.hosts[3].Info, u.hosts[3].Unreachable = api.AgentInfo{}, errors.New("off")
	fleettest.WantError(t, "a worker that is off", u.refuseUnlisted(), "")
	u.hosts = u.hosts[:3]
	fleettest.WantError(t, "a worker that is not listed", u.refuseUnlisted(), "w1")
}

func TestOnlyTaggedReleasesHaveAnOrder(t *testing.T) {
	for versions, older := range map[[2]string]bool{
		{"v1.2.3", "v1.10.0"}: true, {"v1.2.3-4-gabcdef0", "v1.2.4"}: true,
		{"v1.10.0", "v1.2.3"}: false, {"v1.2.3-4-gabcdef0", "v1.2.3"}: false, {"4b8f3fe", "v1.2.3"}: false, {"v1.2.3", ""}: false,
	} {
		if olderRelease(versions[0], versions[1]) != older {
			t.Errorf("%s older than %s: want %t", versions[0], versions[1], older)
		}
	}
}

func TestOlderAgentsAreReplacedMastersFirstAndOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1")
	s.with(func() {
		s.machines[0].oldAgent, s.machines[1].oldAgent, s.state.Spec.Agents = true, true, map[string]string{"amd64": "sha256:old"}
	})
	_, err := s.apply(t.Context(), ApplyOptions{}, "m1", "w1")
	fleettest.WantError(t, "without the flag", err, fleet.UpgradeCommand)
	if got := s.made("pipe", "upload"); got != nil {
		t.Errorf("the old agents got %q", got)
	}

	f := s.open("m1", "w1")
	preview, err := Plan(t.Context(), f, ApplyOptions{UpgradeAgents: true})
	lines := preview.Lines
	f.Close()
	if err != nil || len(lines) != 4 || !strings.Contains(lines[3], "only afterwards") || s.made("pipe", "upload") != nil {
		t.Errorf("the plan is %q: %v", lines, err)
	}

	if outcome, err := s.apply(t.Context(), ApplyOptions{UpgradeAgents: true}, "m1", "w1"); err != nil || !outcome.Changed {
		t.Fatalf("got %+v: %v", outcome, err)
	}
	const want = "m1 upload, w1 copy, m1 upgrade swap, m1 upgrade start, m1 upgrade finish, m1 Apply, " +
		"w1 upgrade swap, w1 upgrade start, w1 upgrade finish"
	if got := strings.Join(s.made("upload", "copy", "upgrade swap", "upgrade start", "upgrade finish", "Apply"), ", "); got != want {
		t.Errorf("the order is %s\nwant %s", got, want)
	}
	s.wantChanges("m1 Apply")
}
