package preflight

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func TestRoutesThatTheClusterWouldHide(t *testing.T) {
	for routes, want := range map[string]string{
		"0.0.0.0/0 0.0.0.0/1 128.0.0.0/1 192.0.2.0/24 10.96.4.0/24": "",
		"10.0.0.0/8":                  "warning true: the host has a route to 10.0.0.0/8, which overlaps svcCIDR 10.96.0.0/22",
		"100.64.0.0/10 100.64.0.0/10": "warning false: the host has a route to 100.64.0.0/10, which overlaps podCIDR 100.64.0.0/10",
		"100.100.100.100/32 100.70.0.1/32 100.90.0.1/32": "warning false: the host has routes to 100.70.0.1/32 and 2 more inside podCIDR 100.64.0.0/10",
	} {
		var s inspection
		s.request.Network.PodCIDR, s.request.Network.SvcCIDR = netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("10.96.0.0/22")
		var destinations []netip.Prefix
		for route := range strings.FieldsSeq(routes) {
			destinations = append(destinations, netip.MustParsePrefix(route))
		}
		s.judgeRoutes(destinations)
		var got strings.Builder
		for _, f := range s.Findings {
			fmt.Fprintf(&got, "warning %t: %s", f.Warning, f.Problem)
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", routes, got.String(), want)
		}
	}
}

func TestAFloatingAddressIsNotTakenForTheHosts(t *testing.T) {
	address := func(text string, link, flags int) netlink.Addr {
		parsed, err := netlink.ParseAddr(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed.LinkIndex, parsed.Flags = link, flags
		return *parsed
	}
	addresses := []netlink.Addr{
		address(
			"198.51.100.1/24",
			1,
			0,
		),
		address("192.0.2.100/32", 2, 0),
		address("192.0.2.101/24", 2, unix.IFA_F_SECONDARY),
		address("192.0.2.5/24", 2, 0),
	}
	for want, route := range map[string]netlink.Route{
		"192.0.2.5":    {LinkIndex: 2, Gw: net.ParseIP("192.0.2.1")},
		"192.0.2.101":  {LinkIndex: 2, Gw: net.ParseIP("192.0.2.1"), Src: net.ParseIP("192.0.2.101")},
		"198.51.100.1": {LinkIndex: 1},
	} {
		if got := sourceOf(route, addresses); got.String() != want {
			t.Errorf("%v: got %s, want %s", route, got, want)
		}
	}
}
