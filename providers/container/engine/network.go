package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

func networkName(group string) string { return "sealer-" + group }

// EnsureNetwork returns the subnet of the group's bridge network, and creates
// that if needed: on want if that is valid, else on a free /24 outside avoid.
func (e *Engine) EnsureNetwork(ctx context.Context, group string, want netip.Prefix, avoid []netip.Prefix) (netip.Prefix, error) {
	name := networkName(group)
	if want.IsValid() && (!want.Addr().Is4() || want.Bits() > 30) {
		return netip.Prefix{}, fmt.Errorf("network %s needs an IPv4 subnet of /30 or larger, not %s", name, want)
	}
	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{})
	if err != nil {
		return netip.Prefix{}, e.unreachable(err)
	}
	taken := slices.Concat(avoid, localSubnets())
	for _, n := range networks.Items {
		if n.Name == name {
			return existingSubnet(n, group, want, avoid)
		}
		for _, config := range n.IPAM.Config {
			taken = append(taken, config.Subnet)
		}
	}
	if want.IsValid() {
		return want.Masked(), e.createNetwork(ctx, group, want.Masked())
	}
	for subnet := range freeSubnets(taken) {
		// Another group may have taken the subnet since the list was made.
		if err := e.createNetwork(ctx, group, subnet); err == nil || !strings.Contains(err.Error(), "overlap") {
			return subnet, err
		}
	}
	return netip.Prefix{}, errors.New("no private subnet is free for the hosts; name one in network.nodeCIDR")
}

func existingSubnet(n network.Summary, group string, want netip.Prefix, avoid []netip.Prefix) (netip.Prefix, error) {
	i := slices.IndexFunc(n.IPAM.Config, func(c network.IPAMConfig) bool { return c.Subnet.Addr().Is4() })
	if n.Labels[groupLabel] != group || i < 0 {
		return netip.Prefix{}, fmt.Errorf("the Docker network %s was made by something else; remove it or rename the cluster", n.Name)
	}
	subnet := n.IPAM.Config[i].Subnet
	if want.IsValid() && want.Masked() != subnet {
		return netip.Prefix{}, fmt.Errorf("network %s is on %s and cannot move to %s; delete the cluster first", n.Name, subnet, want)
	}
	if i := slices.IndexFunc(avoid, subnet.Overlaps); i >= 0 {
		return netip.Prefix{}, fmt.Errorf(
			"network %s is on %s, which overlaps %s; choose another range, or delete the cluster first",
			n.Name,
			subnet,
			avoid[i],
		)
	}
	return subnet, checkFormat("network "+n.Name, n.Labels)
}

func (e *Engine) createNetwork(ctx context.Context, group string, subnet netip.Prefix) error {
	_, err := e.api.NetworkCreate(ctx, networkName(group), client.NetworkCreateOptions{
		Driver: "bridge",
		Labels: groupLabels(group),
		IPAM:   &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet, Gateway: subnet.Addr().Next()}}},
	})
	if err != nil {
		return fmt.Errorf("create network %s on %s: %w", networkName(group), subnet, err)
	}
	return nil
}

// freeSubnets yields private /24s that overlap nothing in taken, from all three
// private ranges, since a cluster's own may cover any two.
func freeSubnets(taken []netip.Prefix) iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		for _, block := range [][2]byte{{172, 28}, {10, 213}, {192, 168}} {
			for third := 255; third >= 128; third-- {
				subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{block[0], block[1], byte(third), 0}), 24)
				if !slices.ContainsFunc(taken, subnet.Overlaps) && !yield(subnet) {
					return
				}
			}
		}
	}
}

// localSubnets lists this machine's own networks, as far as they can be read:
// a bridge on one of them would cut the machine off from it.
func localSubnets() []netip.Prefix {
	addresses, _ := net.InterfaceAddrs()
	var subnets []netip.Prefix
	for _, address := range addresses {
		if subnet, err := netip.ParsePrefix(address.String()); err == nil {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

// FreeAddresses returns the lowest count addresses of subnet that neither the
// gateway nor one of hosts has.
func FreeAddresses(subnet netip.Prefix, hosts []Host, count int) ([]netip.Addr, error) {
	var free []netip.Addr
	for ip := subnet.Addr().Next().Next(); len(free) < count; ip = ip.Next() {
		if !subnet.Contains(ip.Next()) {
			return nil, fmt.Errorf(
				"subnet %s has room for %d hosts, not %d; name a larger one in network.nodeCIDR",
				subnet,
				len(hosts)+len(free),
				len(hosts)+count,
			)
		}
		if !slices.ContainsFunc(hosts, func(h Host) bool { return h.IP == ip }) {
			free = append(free, ip)
		}
	}
	return free, nil
}
