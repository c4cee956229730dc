package actions

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func placeAgents(t *testing.T, committed plan.Spec, hosts ...fleettest.Host) error {
	f, _ := fleettest.New(t)
	p := proposal{hosts: fleettest.Hosts(hosts...), committed: fleet.View{Spec: committed}}
	matchMembers(p.hosts, committed)
	return p.placeAgents(t.Context(), f)
}

func TestAHostIsEnrolledOnlyUnderItsOwnID(t *testing.T) {
	w, m := fleettest.NewHost(t, plan.Worker, "192.0.2.1"), fleettest.NewHost(t, plan.Master, "192.0.2.2")
	if err := enrol(t.Context(), w.Host, m.Host, ""); err != nil {
		t.Fatal(err)
	}
	liar := fleettest.NewHost(t, plan.Worker, "192.0.2.3")
	liar.Daemon.ID = m.Entry.ID
	err := enrol(t.Context(), liar.Host, m.Host, "")
	if err == nil || !strings.Contains(err.Error(), "--replace") || m.Daemon.Asked.Load() != 1 {
		t.Errorf("the master was asked %d times: %v", m.Daemon.Asked.Load(), err)
	}
}

func TestANewHostsIDIsThatOfItsKey(t *testing.T) {
	member := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	committed := plan.Spec{Hosts: []plan.Host{member.Entry}}
	for name, c := range map[string]struct {
		lie     func(*fleettest.Daemon)
		refusal string
	}{
		"its own":                      {func(*fleettest.Daemon) {}, ""},
		"a random one":                 {func(a *fleettest.Daemon) { a.ID = pki.NewID() }, "not its own"},
		"a member's ID and public key": {func(a *fleettest.Daemon) { a.ID, a.PublicKey = member.Daemon.ID, member.Daemon.PublicKey }, "not its own"},
	} {
		h := fleettest.NewHost(t, plan.Worker, "192.0.2.2")
		h.Info = api.AgentInfo{}
		c.lie(h.Daemon)
		fleettest.WantError(t, name, placeAgents(t, committed, member, h), c.refusal)
	}
}

func TestARandomIDIsPinnedToItsOwnHostsKey(t *testing.T) {
	m := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	old, other := fleettest.NewHost(t, plan.Worker, "192.0.2.2"), fleettest.NewHost(t, plan.Worker, "192.0.2.3")
	old.SetID(pki.NewID())
	committed, own := plan.Spec{Hosts: []plan.Host{m.Entry, old.Entry}}, pki.AgentID(old.Daemon.PublicKey)
	if err := placeAgents(t, committed, m, old); err != nil || old.Entry.KeyID != own || m.Entry.KeyID != "" {
		t.Errorf("at its own address: pinned %q, and %q for the master: %v", old.Entry.KeyID, m.Entry.KeyID, err)
	}

	ca, err := pki.NewAgentCA("c")
	fleettest.WantError(t, "the authority", err, "")
	forged, err := pki.NewAgentCA("c")
	fleettest.WantError(t, "the forged authority", err, "")
	m.Info.CACert, other.Info.CACert = ca.Cert, forged.Cert
	other.SetID(old.Entry.ID)
	show := func(issuer pki.CA, id, key string) error {
		other.Info.Cert, err = issuer.IssueAgent("c", id, key)
		fleettest.WantError(t, "the certificate", err, "")
		return placeAgents(t, committed, m, other)
	}
	fleettest.WantError(t, "a forged certificate", show(forged, old.Entry.ID, other.Daemon.PublicKey), "no certificate to show it")
	fleettest.WantError(t, "another agent's certificate", show(ca, "other", other.Daemon.PublicKey), "no certificate to show it")
	if err := show(ca, old.Entry.ID, old.Daemon.PublicKey); err != nil || other.Entry.KeyID != own {
		t.Errorf("at another address, with the member's certificate: pinned %q: %v", other.Entry.KeyID, err)
	}
}
