package seeding

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
)

// probedCluster has the masters m1 to m3 and the worker w1, with agents of one format.
func probedCluster(format int) (*Session, pki.MemberList) {
	s := &Session{Config: Config{File: &clusterfile.File{Provider: clusterfile.BareMetal}}}
	memberList := pki.NewMemberList(plan.Stamp{ClusterID: "c", Generation: 1}, []plan.Host{
		{
			ID:   "m1",
			Role: plan.Master,
		},
		{ID: "m2", Role: plan.Master},
		{ID: "m3", Role: plan.Master},
		{ID: "w1", Role: plan.Worker, NodeName: "w1"},
	})
	for _, m := range memberList.Members {
		t := &target{agentDigest: "old", info: api.AgentInfo{ClusterID: "c", AgentID: m.ID, MemberList: memberList, Format: format}}
		t.Name, t.Role = m.ID, m.Role
		s.targets = append(s.targets, t)
	}
	return s, memberList
}

func wantError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || (err != nil && !strings.Contains(err.Error(), words)) {
		t.Errorf("%s: got %v, want %q", what, err, words)
	}
}

func TestAnOlderMasterStopsTheSeedAndAnOlderWorkerDoesNot(t *testing.T) {
	s, _ := probedCluster(release.Format)
	s.targets[3].info.Format--
	wantError(t, "an older worker", refuseOlderAgents(s.targets), "")
	wantError(t, "that worker", unreachableError(s.targets), "w1 has an agent of format")
	s.targets[1].info.Format--
	err := refuseOlderAgents(s.targets)
	wantError(t, "an older master", err, upgradeCommand)
	if !isRefusal(err) {
		t.Errorf("%v does not exit 2", err)
	}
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
		s, memberList := probedCluster(c.format)
		if c.begun {
			s.targets[0].info.Upgrade = &api.Upgrade{}
		}
		wantError(t, name, s.requireMasters(agentUpgrade{memberList: memberList, masters: s.targets[:c.present]}), c.want)
	}
}

func TestAnUpgradeLeavesNoUnlistedMemberBehind(t *testing.T) {
	s, memberList := probedCluster(1)
	s.targets[3].info, s.targets[3].unreachable = api.AgentInfo{}, errors.New("off")
	wantError(t, "a worker that is off", s.refuseUnlisted(memberList), "")
	s.targets = s.targets[:3]
	wantError(t, "a worker that is not listed", s.refuseUnlisted(memberList), "w1")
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
