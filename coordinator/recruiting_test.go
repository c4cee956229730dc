package coordinator

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestATokenServesOneAgentForAWhile(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, time.Millisecond)
	f.install(t)
	invite := func(name string, lifetime time.Duration) string {
		must(t, f.commit(entry{Change: plan.Change{SetRecruit: &plan.SetRecruit{Name: name, Recruit: plan.Recruit{Expires: time.Now().Add(lifetime)}}}}))
		return f.machine.current().recruitToken(name)
	}
	join := func(name, token, id string) error {
		survey := api.Survey{IP: netip.MustParseAddr("198.19.0.1"), Facts: f.spec.Hosts[1].Facts}
		_, err := recruitingService{tenure: f.tenure.Load()}.Join(t.Context(), &api.JoinRequest{Name: name, Token: token, AgentId: id, PublicKey: f.key.Public, SurveyJson: api.Encode(survey)})
		return err
	}
	refused := func(why string, err error) {
		t.Helper()
		if !errors.Is(err, errBadToken) {
			t.Errorf("%s: got %v", why, err)
		}
	}
	token := invite("new", time.Hour)
	refused("another's token", join("new", invite("other", time.Hour), "a"))
	refused("a token past its time", join("late", invite("late", -time.Second), "a"))
	refused("a master's ID", join("new", token, f.spec.Hosts[0].ID))
	must(t, join("new", token, "a"))
	must(t, join("new", token, "a"))
	refused("a second agent", join("new", token, "b"))
	if hosts := f.machine.state().Spec.Hosts; len(hosts) != 3 {
		t.Errorf("the hosts are %+v", hosts)
	}
}
