package preflight

import (
	"cmp"
	"context"
	"os/exec"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

// checkDualStack finds what IPv6 lacks on this host, and the address that its Node is to have. It follows checkAddress.
func (s *inspection) checkDualStack(ctx context.Context) {
	if !s.request.Network.DualStack() {
		return
	}
	s.judgeIPv6Tools(func(tool string) bool {
		_, err := exec.LookPath(tool)
		return err == nil
	})
	if firewall.UFWDropsIPv6(ctx) {
		s.refuse("ipv6", "set IPV6=yes in /etc/default/ufw, and run `ufw reload`", "ufw is set to drop all IPv6 traffic")
	}
	if why := host.Local.WhyNoIPv6(); why != "" {
		s.refuse("ipv6", host.IPv6Remedy, "%s", why)
		return
	}
	link, _ := host.LinkHolding(s.IP) // checkAddress reports a host with no address
	if link == nil {
		return
	}
	addresses, _ := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.Index}}, netlink.FAMILY_V6)
	s.judgeIPv6Link(link.Name, link.MTU, addresses)
}

// judgeIPv6Tools passes a host with no iptables at all, which is lent both families'.
func (s *inspection) judgeIPv6Tools(installed func(tool string) bool) {
	for _, tool := range []string{"ip6tables", "ip6tables-restore", "ip6tables-save"} {
		if installed("iptables") && !installed(tool) {
			s.refuse("ipv6", "install the distribution's package that has it", "%s is not installed, and dual stack needs it", tool)
		}
	}
}

func (s *inspection) judgeIPv6Link(name string, mtu int, addresses []netlink.Addr) {
	if least := plan.MinIPv6MTU + plan.VXLANOverhead; s.request.Network.Plugin == plan.PluginFlannel && mtu < least {
		s.refuse("ipv6", "raise the link's MTU, or leave out the IPv6 ranges",
			"%s has an MTU of %d, and IPv6 in VXLAN needs %d", name, mtu, least)
	}
	address := steadiest(addresses)
	s.Facts.IPv6 = prefixOf(address.IPNet).Addr()
	if !s.Facts.IPv6.IsValid() {
		s.warn("ipv6", "give it one before the install, if IPv6 is to enter or leave the cluster here",
			"%s has no IPv6 address, so its Node gets none, and its pods' IPv6 stays inside the cluster", name)
	} else if address.Flags&unix.IFA_F_PERMANENT == 0 {
		s.warn("ipv6", "if it may change, give the link a fixed address before the install",
			"%s has %s from a router or DHCP, and its Node keeps that address for good", name, s.Facts.IPv6)
	}
}

// steadiest picks the address that is likeliest to stay with the host. A floating address is mostly a /128, and one that is
// configured outlasts one that is advertised.
func steadiest(addresses []netlink.Addr) netlink.Addr {
	const passing = unix.IFA_F_TEMPORARY | unix.IFA_F_DEPRECATED | unix.IFA_F_DADFAILED
	addresses = slices.DeleteFunc(
		slices.Clone(addresses),
		func(a netlink.Addr) bool { return !a.IP.IsGlobalUnicast() || a.Flags&passing != 0 },
	)
	if len(addresses) == 0 {
		return netlink.Addr{}
	}
	return slices.MinFunc(addresses, func(a, b netlink.Addr) int {
		first, second := prefixOf(a.IPNet), prefixOf(b.IPNet)
		return cmp.Or(
			cmp.Compare(first.Bits()/128, second.Bits()/128),
			cmp.Compare(b.Flags&unix.IFA_F_PERMANENT, a.Flags&unix.IFA_F_PERMANENT),
			first.Addr().Compare(second.Addr()),
		)
	})
}
