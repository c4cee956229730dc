package steps

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

func init() {
	define(plan.ConfigureKernel, job.configureKernel, brief,
		"install the modules of the running kernel; in a container, load them on its machine")
	define(plan.ConfigureResolver, job.configureResolver, brief, seeAgentLog)
	defineWith(plan.WriteHostAliases, job.writeHostAliases, brief, "make /etc/hosts writable")
}

// kernelSettings are per network namespace, so a host in a container may set them too.
var kernelSettings = []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"}

// configureKernel also leaves files for the next boot, when the agent may be stopped.
func (j job) configureKernel(ctx context.Context) error {
	var names strings.Builder
	for _, module := range host.Modules {
		names.WriteString(module.Name + "\n")
		// A container's kernel is not ours to change; it loads what it has on first use.
		if j.Host.Loaded(module) || j.plan.Host.Facts.Container {
			continue
		}
		if err := j.Host.Permit("load "+module.Name, "the kernel lacks it"); err != nil {
			return err
		}
		if _, err := j.Host.Programs.Run(ctx, "modprobe", module.Name); err != nil {
			return err
		}
	}
	if err := j.Host.Write(host.File{Path: "/etc/modules-load.d/sealer.conf", Mode: 0o644}, names.String()); err != nil {
		return err
	}
	var settings strings.Builder
	for _, name := range kernelSettings {
		settings.WriteString(name + " = 1\n")
		if err := j.Host.EnableSysctl(name); err != nil {
			return err
		}
	}
	return j.Host.Write(host.File{Path: "/etc/sysctl.d/99-zz-sealer.conf", Mode: 0o644}, settings.String())
}

// configureResolver links to the host's own file where it can, so later changes reach pods.
func (j job) configureResolver(context.Context) error {
	resolver, usable := j.Host.PodResolver()
	if usable {
		return j.Host.Link(plan.ResolvConf, resolver.Path)
	}
	servers := resolver.Nameservers
	if len(servers) == 0 {
		// CoreDNS exits without an upstream. The host's address will do, answering or not.
		servers = []netip.Addr{j.plan.Host.IP}
	}
	var content strings.Builder
	for _, server := range servers {
		fmt.Fprintf(&content, "nameserver %s\n", server)
	}
	if j.Host.LinkTarget(plan.ResolvConf) != "" {
		if err := j.Host.Remove(plan.ResolvConf); err != nil {
			return err
		}
	}
	return j.Host.Write(host.File{Path: plan.ResolvConf, Mode: 0o644}, content.String())
}

func (j job) writeHostAliases(_ context.Context, aliases []plan.HostAlias) error {
	named, err := j.Host.NamesLocalhost()
	if err != nil {
		return err
	}
	lines := lists.Map(aliases, plan.HostAlias.String)
	// Where IPv6 is off, the API server dials itself by this name.
	if !named {
		lines = slices.Insert(lines, 0, "127.0.0.1 localhost")
	}
	return j.Host.SetAliases(lines)
}
