package flannel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/flannel-io/flannel/pkg/ip"
	"github.com/flannel-io/flannel/pkg/lease"
	"github.com/flannel-io/flannel/pkg/trafficmngr/iptables"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/sleep"
)

// chains hold flannel's rules, and the jumps to them.
var chains = [][2]string{{"nat", "POSTROUTING"}, {"nat", "FLANNEL-POSTRTG"}, {"filter", "FORWARD"}, {"filter", "FLANNEL-FWD"}}

// maintainRules masquerades traffic that leaves the pod range, and lets the host forward it, until ctx ends.
// Flannel's own check would start two programs for each rule; this one starts one for each chain.
func maintainRules(ctx context.Context, c podnet.Config, own lease.Lease, subnetV6 netip.Prefix, log *slog.Logger) error {
	pods, podsV6 := ip.FromIPNet(ipNet(c.PodCIDR)), ip.IP6Net{}
	if c.DualStack() {
		podsV6, own.IPv6Subnet = ip.FromIP6Net(ipNet(c.PodCIDRv6)), ip.FromIP6Net(ipNet(subnetV6))
	}
	var written []string
	write := func() (err error) {
		if err := writeRules(ctx, pods, podsV6, &own); err != nil {
			return err
		}
		// Pods may talk all the same: some hosts' tables cannot be listed by iptables.
		if written, err = listRules(ctx, c); err != nil {
			log.Error("the pod network's packet rules cannot be confirmed", "error", err)
		}
		return nil
	}
	if err := write(); err != nil {
		return err
	}
	go func() {
		for sleep.For(ctx, podnet.RulesInterval) {
			if present, err := listRules(ctx, c); err == nil && slices.Equal(present, written) {
				continue
			}
			log.Warn("the pod network's packet rules are written again")
			if err := write(); err != nil {
				log.Error("the pod network lacks its packet rules", "error", err)
			}
		}
	}()
	return nil
}

// writeRules lets the present ranges stand in for the previous ones, because flannel empties its chains anyway.
func writeRules(ctx context.Context, pods ip.IP4Net, podsV6 ip.IP6Net, own *lease.Lease) error {
	const hourly = 3600
	checking, stopChecking := context.WithCancel(ctx)
	defer stopChecking()
	var rules iptables.IPTablesManager
	if err := errors.Join(
		rules.Init(checking),
		rules.SetupAndEnsureMasqRules(checking, pods, own.Subnet, pods, podsV6, own.IPv6Subnet, podsV6, own, hourly, false),
	); err != nil {
		return err
	}
	rules.SetupAndEnsureForwardRules(checking, pods, podsV6, hourly)
	return nil
}

// ruleTools names the program for each family in use.
func ruleTools(c podnet.Config) []string {
	if c.DualStack() {
		return []string{"iptables", "ip6tables"}
	}
	return []string{"iptables"}
}

// listRules fails on a chain that has none of flannel's rules, since flannel only logs a failure to write them.
func listRules(ctx context.Context, c podnet.Config) (rules []string, _ error) {
	for _, tool := range ruleTools(c) {
		for _, chain := range chains {
			listed, err := command.Run(ctx, tool, "--wait", "--table", chain[0], "--list-rules", chain[1])
			if err != nil {
				return nil, err
			}
			ours := slices.DeleteFunc(strings.Split(listed, "\n"), func(rule string) bool { return !strings.Contains(rule, `"flanneld `) })
			if len(ours) == 0 {
				return nil, fmt.Errorf("the chain %s of the table %s of %s has none of the pod network's rules", chain[1], chain[0], tool)
			}
			rules = append(rules, ours...)
		}
	}
	return rules, nil
}
