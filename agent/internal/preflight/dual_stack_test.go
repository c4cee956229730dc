package preflight

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/plan"
)

func TestTheNodeGetsTheSteadiestIPv6Address(t *testing.T) {
	// From the last choice to the first.
	var addresses []netlink.Addr
	for _, c := range []struct {
		address string
		flags   int
		usable  bool
		warning string
	}{
		{"fe80::1/64", unix.IFA_F_PERMANENT, false, "has no IPv6 address"},
		{"2001:db8::1/64", unix.IFA_F_TEMPORARY, false, "has no IPv6 address"},
		{"2001:db8::2/64", unix.IFA_F_DEPRECATED, false, "has no IPv6 address"},
		{"2001:db8::3/128", unix.IFA_F_PERMANENT, true, ""},
		{"2001:db8::4/64", 0, true, "2001:db8::4 from a router or DHCP"},
		{"2001:db8::5/64", unix.IFA_F_PERMANENT, true, ""},
	} {
		network, _ := netlink.ParseIPNet(c.address)
		addresses = append(addresses, netlink.Addr{IPNet: network, Flags: c.flags})
		var s inspection
		s.judgeIPv6Link("eth0", 1500, addresses)
		chosen := s.Facts.IPv6 == netip.MustParsePrefix(c.address).Addr()
		if chosen != c.usable || (len(s.Findings) == 0) != (c.warning == "") || !strings.Contains(s.said(), c.warning) {
			t.Errorf("with %s: chose %s, and said %q", c.address, s.Facts.IPv6, s.said())
		}
	}
}

func TestWhatDualStackLacksIsNamed(t *testing.T) {
	for mtu, refused := range map[int]bool{1329: true, 1330: false} {
		var s inspection
		s.request.Network.Plugin = plan.PluginFlannel
		s.judgeIPv6Link("eth0", mtu, nil)
		if strings.Contains(s.said(), "IPv6 in VXLAN needs 1330") != refused {
			t.Errorf("with an MTU of %d: %q", mtu, s.said())
		}
	}
	for tools, missing := range map[string]int{"": 0, "iptables": 3, "iptables ip6tables-restore ip6tables-save": 0} {
		var s inspection
		s.judgeIPv6Tools(func(tool string) bool { return strings.Contains(tools, tool) })
		if len(s.Findings) != missing {
			t.Errorf("with %q: %q", tools, s.said())
		}
	}
	var s inspection
	s.request.Network.PodCIDRv6 = netip.MustParsePrefix("fd00:1::/56")
	s.judgeRoutes([]netip.Prefix{netip.MustParsePrefix("::/0"), netip.MustParsePrefix("fd00:1:0:7::/64")})
	if len(s.Findings) != 1 || !strings.Contains(s.said(), "fd00:1:0:7::/64, which overlaps podCIDR") {
		t.Errorf("with a route inside the range: %q", s.said())
	}
}
