package firewall

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

var worker = api.InstallRequest{
	Role: plan.Worker, IP: netip.MustParseAddr("192.0.2.7"),
	Network: plan.Network{PodCIDR: netip.MustParsePrefix("10.200.0.0/16"), Plugin: plan.PluginFlannel},
}

// dying is a firewall whose caller is killed after each rule that it adds.
type dying struct {
	firewall
	needed, held []rule
}

func (*dying) name() string { return "dying" }

func (d *dying) rules(context.Context, api.InstallRequest) (needed, missing []rule, err error) {
	return d.needed, without(d.needed, d.held), nil
}

func (d *dying) add(_ context.Context, rules []rule) error {
	d.held = append(d.held, rules[0])
	return errors.New("killed")
}

func (d *dying) remove(_ context.Context, rules []rule) error {
	d.held = without(d.held, rules)
	return nil
}

func TestRulesAddedBeforeAKillAreStillWithdrawn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "firewall.json")
	named := func(text string) rule { return rule{Firewall: "dying", Text: text} }
	theirs := []rule{named("theirs")}
	f := &dying{needed: []rule{named("a"), theirs[0], named("b")}, held: slices.Clone(theirs)}
	for i, killed := range []bool{true, true, false} {
		if err := open(t.Context(), f, path, worker); (err != nil) != killed {
			t.Fatalf("run %d: %v", i, err)
		}
	}
	if _, err := withdraw(t.Context(), f, path, nil); err != nil || !slices.Equal(f.held, theirs) {
		t.Fatalf("%v; the firewall holds %v", err, f.held)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the journal outlives its last rule")
	}
}

func TestUFWRules(t *testing.T) {
	want := []string{
		"allow to 192.0.2.7 port 7443,7445,10250 proto tcp", "allow to 192.0.2.7 port 7445,8472 proto udp",
		"allow from 10.200.0.0/16", "route allow from 10.200.0.0/16", "route allow to 10.200.0.0/16",
	}
	if got := ufwRules(worker); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for shown, want := range map[string]bool{
		"ufw allow from 10.200.0.0/16":                  true,
		"ufw deny log from 10.200.0.0/16 comment 'why'": true,
		"ufw route allow from 10.200.0.0/16":            false,
		"ufw allow from 10.200.0.0/16 to any port 53":   false,
	} {
		if got := ufwDecides("Added user rules:\n"+shown+"\n", "allow from 10.200.0.0/16"); got != want {
			t.Errorf("%s: got %t", shown, got)
		}
	}
}

func TestFirewalldPorts(t *testing.T) {
	for listed, want := range map[string]bool{
		"": false, "7443/tcp": true, "22/tcp 7000-7443/tcp": true, "7443/udp 7444-8000/tcp 17443/tcp": false,
	} {
		if got := covers(listed, api.Port{Protocol: "tcp", Number: 7443}); got != want {
			t.Errorf("%q: got %t", listed, got)
		}
	}
}

func TestFirewalldZones(t *testing.T) {
	const active = "dmz\n  interfaces: eth10\ninternal\n  sources: ipset:office 192.0.2.0/24\npublic (default)\n  interfaces: eth0 eth1\ntrusted\n  sources: 10.200.0.0/16"
	if ofLink, bySource := zonesOf(active, "eth1", worker.IP); ofLink != "public" || !slices.Equal(bySource, []string{"internal"}) {
		t.Errorf("got %q and %q", ofLink, bySource)
	}
}
