package actions

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

func (m *machine) listVolumes(call string) (string, error) {
	if call == string(api.CallHostVolumes) {
		return string(api.Encode(m.volumes)), nil
	}
	if m.apiVolumes == nil {
		return "", errors.New("connection refused")
	}
	return string(api.Encode(m.apiVolumes)), nil
}

func TestPruneAndDeleteNameTheVolumesThatTheyStrand(t *testing.T) {
	t.Parallel()
	s := running(t, 3, "m1", "w1", "w2")
	m1, w1, w2 := s.machines[0], s.machines[1], s.machines[2]
	s.with(func() {
		w1.volumes = []plan.LocalVolume{{Claim: "shop/stays", Path: "/v/1"}}
		w2.volumes = []plan.LocalVolume{{Claim: "shop/forgotten\x1b", Path: "/v/2"}, {Claim: "shop/old-name", Path: "/v/3"}}
	})
	on := " on " + w2.address + " in "
	prune := func() error {
		_, err := s.apply(t.Context(), ApplyOptions{Prune: true}, "m1", "w1")
		return err
	}
	fleettest.WantError(t, "never used", prune(), "drain ")
	if calls := s.made(string(api.CallHostVolumes)); len(calls) > 0 {
		t.Errorf("a cluster that has never had volumes costs a login to the host that goes: %q", calls)
	}
	s.with(func() { s.state.Spec.Storage.Local.Enabled = true })
	const stays = "/v/3, whose data stays on the hosts"
	fleettest.WantError(t, "with no API", prune(), `strand the local volumes shop/forgotten\x1b`+on+"/v/2, shop/old-name"+on+stays)
	s.with(func() {
		s.state.Spec.Storage.Local.Enabled = false
		m1.apiVolumes = []plan.LocalVolume{{Claim: "shop/stays", NodeName: "w1", Path: "/v/1"}, {Claim: "shop/new", NodeName: "w2", Path: "/v/3"}}
	})
	fleettest.WantError(t, "turned off, with the API", prune(), `strand the local volumes shop/forgotten\x1b`+on+"/v/2, shop/new"+on+stays)

	planned := s.open("m1", "w1")
	defer planned.Close()
	preview, err := Plan(t.Context(), planned, ApplyOptions{})
	lines := preview.Lines
	if want := "volume: shop/new" + on + "/v/3: its data stays there"; !strings.Contains(strings.Join(lines, "\n"), want) {
		t.Errorf("the plan is %q: %v", lines, err)
	}
	f := s.open("m1", "w1", "w2")
	defer f.Close()
	fleettest.WantError(t, "delete", Delete(t.Context(), f, false, errors.New), "shop/stays on "+w1.address+" in /v/1, shop/forgotten")
}

func TestTheVolumesOfAProvidersHostThatIsDownAreNamedOrSaidToBeUnknown(t *testing.T) {
	f, notes := fleettest.New(t)
	fleettest.InCloud(f)
	f.File.Storage.Local.Enabled = true
	down := &fleet.Host{Unreachable: ssh.ErrUnreachable}
	down.Name = "demo-node-1"
	master := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	ask := namingVolumes(t.Context(), f, fleettest.Hosts(master), fleet.Hosts{down}, errors.New)
	fleettest.WantError(t, "with no API", ask("go"), "destroy any local volumes on demo-node-1, which cannot be listed")
	master.Replies(string(api.Encode([]plan.LocalVolume{
		{Claim: "shop/a", NodeName: "demo-node-1", Path: "/v/1"}, {Claim: "shop/b", NodeName: "demo-node-1-0a1b", Path: "/v/2"},
		{Claim: "shop/c", NodeName: "demo-node-10", Path: "/v/3"},
	})), "")
	const want = "destroy the local volumes shop/a on demo-node-1 in /v/1, shop/b on demo-node-1 in /v/2, whose data goes with the hosts"
	fleettest.WantError(t, "with the API", ask("go"), want)
	if !strings.Contains(notes.String(), "volume: shop/a on demo-node-1 in /v/1: its data goes with the host") {
		t.Errorf("--yes would show only %q", notes)
	}
}
