package firewall

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/transport/api"
)

// The exit codes of firewall-cmd and firewall-offline-cmd that are answers rather than failures.
const (
	exitNoZone        = 2
	exitNotEnabled    = 12
	exitZoneConflict  = 18
	exitUnknownSource = 30
	exitInvalidZone   = 112
)

// firewalld changes the running and the permanent configuration one by one.
// A reload would be shorter, but drops the operator's runtime rules.
type firewalld struct{}

func (firewalld) name() string { return "firewalld" }

func (firewalld) active(ctx context.Context) bool {
	if !installed("firewall-cmd") {
		return false
	}
	// Without systemd it does not run, and preflight refuses the host.
	state, _ := host.Local.Systemd.State(ctx, "firewalld.service")
	return state.Active
}

func firewallCmd(ctx context.Context, permanent bool, args ...string) (string, error) {
	if permanent {
		args = append([]string{"--permanent"}, args...)
	}
	output, err := command.Run(ctx, "firewall-cmd", args...)
	return strings.TrimSpace(output), err
}

func exitedWith(err error, codes ...int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && slices.Contains(codes, exit.ExitCode())
}

func (f firewalld) rules(ctx context.Context, request api.InstallRequest) (needed, missing []rule, err error) {
	zones, err := clusterZones(ctx, request.IP)
	if err != nil {
		return nil, nil, err
	}
	for _, permanent := range []bool{false, true} {
		need := func(zone, text string, present bool) {
			r := rule{Firewall: f.name(), Zone: zone, Permanent: permanent, Text: text}
			needed = append(needed, r)
			if !present {
				missing = append(missing, r)
			}
		}
		for _, zone := range zones {
			listed, err := firewallCmd(ctx, permanent, "--zone="+zone, "--list-ports")
			if err != nil {
				return nil, nil, err
			}
			for _, port := range servedPorts(request) {
				need(zone, "port="+port.String(), covers(listed, port))
			}
		}
		// A range that the operator has put in a zone, whichever, stays there.
		for _, pods := range request.Network.PodRanges() {
			source := "source=" + pods.String()
			_, err := firewallCmd(ctx, permanent, "--get-zone-of-"+source)
			if err != nil && !exitedWith(err, exitNoZone) {
				return nil, nil, err
			}
			need("trusted", source, err == nil)
		}
	}
	return needed, missing, nil
}

// covers reports whether the output of --list-ports holds a port, alone or in a range.
func covers(listed string, port api.Port) bool {
	return slices.ContainsFunc(strings.Fields(listed), func(item string) bool {
		numbers, protocol, _ := strings.Cut(item, "/")
		bounds := strings.Split(numbers, "-")
		low, lowErr := strconv.Atoi(bounds[0])
		high, highErr := strconv.Atoi(bounds[len(bounds)-1])
		return lowErr == nil && highErr == nil && protocol == port.Protocol && low <= int(port.Number) && int(port.Number) <= high
	})
}

// clusterZones gives the zones in which other hosts' packets arrive: that of the
// link with the cluster address, and any whose sources take in this host's neighbours.
func clusterZones(ctx context.Context, ip netip.Addr) ([]string, error) {
	link, err := host.LinkHolding(ip)
	if err != nil {
		return nil, err
	}
	if link == nil {
		return nil, fmt.Errorf("no link of this host has the address %s", ip)
	}
	active, err := firewallCmd(ctx, false, "--get-active-zones")
	if err != nil {
		return nil, err
	}
	ofLink, zones := zonesOf(active, link.Name, ip)
	if ofLink == "" {
		if ofLink, err = firewallCmd(ctx, false, "--get-default-zone"); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(zones, ofLink)))), nil
}

// zonesOf reads the output of --get-active-zones.
func zonesOf(active, link string, ip netip.Addr) (ofLink string, bySource []string) {
	zone := ""
	for line := range strings.Lines(active) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		switch {
		case !strings.HasPrefix(line, " "):
			zone = fields[0]
		case fields[0] == "interfaces:" && slices.Contains(fields[1:], link):
			ofLink = zone
		case fields[0] == "sources:" && slices.ContainsFunc(fields[1:], func(source string) bool {
			prefix, err := netip.ParsePrefix(source)
			return err == nil && prefix.Contains(ip)
		}):
			bySource = append(bySource, zone)
		}
	}
	return ofLink, bySource
}

// batch is rules that one command takes: of one kind, for one place.
type batch struct {
	zone, kind string
	permanent  bool
}

func inBatches(rules []rule, verb string, run func(permanent bool, args []string) error) error {
	var order []batch
	args := map[batch][]string{}
	for _, r := range rules {
		kind, _, _ := strings.Cut(r.Text, "=")
		b := batch{r.Zone, kind, r.Permanent}
		if args[b] == nil {
			order, args[b] = append(order, b), []string{"--zone=" + r.Zone}
		}
		args[b] = append(args[b], "--"+verb+"-"+r.Text)
	}
	for _, b := range order {
		if err := run(b.permanent, args[b]); err != nil {
			return err
		}
	}
	return nil
}

func (firewalld) add(ctx context.Context, rules []rule) error {
	return inBatches(rules, "add", func(permanent bool, args []string) error {
		_, err := firewallCmd(ctx, permanent, args...)
		return err
	})
}

func (f firewalld) remove(ctx context.Context, rules []rule) error {
	running := f.active(ctx)
	return inBatches(rules, "remove", func(permanent bool, args []string) (err error) {
		switch {
		case running:
			_, err = firewallCmd(ctx, permanent, args...)
		case permanent && installed("firewall-offline-cmd"):
			_, err = command.Run(ctx, "firewall-offline-cmd", args...)
		}
		if exitedWith(err, exitNotEnabled, exitUnknownSource, exitZoneConflict, exitInvalidZone) {
			return nil
		}
		return err
	})
}
