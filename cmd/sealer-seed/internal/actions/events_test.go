package actions

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
)

func TestOnlyAMastersHistoryMaySpeakOfAnotherHost(t *testing.T) {
	for _, c := range []struct {
		role        plan.Role
		about, want string
	}{{plan.Master, "", "itself"}, {plan.Master, "another", "another"}, {plan.Worker, "another", "itself"}} {
		keeper := &fleet.Host{}
		keeper.Name, keeper.Role = "itself", c.role
		if got := attribute(keeper, plan.Event{Host: c.about}).Host; got != c.want {
			t.Errorf("%+v: the event is about %q", c, got)
		}
	}
}

func TestEventsAndCertificatesComeFromEveryMember(t *testing.T) {
	t.Parallel()
	s := running(t, 2, "m1", "w1", "w2")
	f := s.open("m1", "w1", "w2")
	defer f.Close()
	for host, want := range map[string]string{"": "applied, m1 was repaired, w1 was repaired", s.machines[1].address: "w1 was repaired"} {
		events, err := Events(t.Context(), f, host)
		var texts []string
		for _, e := range events {
			texts = append(texts, e.Text)
		}
		if got := strings.Join(texts, ", "); err != nil || got != want {
			t.Errorf("of %q the events are %q: %v", host, got, err)
		}
	}
	certs, err := Certificates(t.Context(), f)
	if err != nil || len(certs) != 2 || certs[1].Host != s.machines[1].address || certs[1].Name != "w1.crt" {
		t.Errorf("the certificates are %+v: %v", certs, err)
	}
}
