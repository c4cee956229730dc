package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.ConfigureIPv6, job.configureIPv6, brief, host.IPv6Remedy)
}

const (
	ipv6Forwarding   = "net/ipv6/conf/all/forwarding"
	ipv6SettingsFile = "/etc/sysctl.d/99-zz-sealer-ipv6.conf"
)

// configureIPv6 turns forwarding on. The kernel then drops the routes that it has learnt from router advertisements, and takes no more,
// except on links whose accept_ra is 2. Only the links that have such routes get that: on any other, the router might be a pod.
func (j job) configureIPv6(context.Context) error {
	if why := j.Host.WhyNoIPv6(); why != "" {
		return errors.New(why)
	}
	if err := j.noteAdvertisedLinks(); err != nil {
		return err
	}
	var settings strings.Builder
	for _, link := range j.Host.Journal.Read().AdvertisedLinks {
		// The name has slashes, since a VLAN's has a dot.
		name := "net/ipv6/conf/" + link + "/accept_ra"
		settings.WriteString(name + " = 2\n")
		// The link may be gone, or a network manager may have taken the advertisements over from the kernel.
		if j.Host.Sysctl(name) != "1" {
			continue
		}
		if err := j.Host.SetSysctl(name, "2"); err != nil {
			return err
		}
	}
	for _, name := range []string{ipv6Forwarding, "net/bridge/bridge-nf-call-ip6tables"} {
		settings.WriteString(name + " = 1\n")
		if err := j.Host.EnableSysctl(name); err != nil {
			return err
		}
	}
	return j.Host.Write(host.File{Path: ipv6SettingsFile, Mode: 0o644}, settings.String())
}

// noteAdvertisedLinks looks only on the first run, and before forwarding is turned on again.
func (j job) noteAdvertisedLinks() error {
	if j.Host.Owns(ipv6SettingsFile) && j.Host.Sysctl(ipv6Forwarding) == "1" {
		return nil
	}
	found := j.Host.AdvertisedLinks()
	return j.Host.Journal.Write(func(e *journal.Entries) {
		e.AdvertisedLinks = slices.Compact(slices.Sorted(slices.Values(append(found, e.AdvertisedLinks...))))
	})
}
