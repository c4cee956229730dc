package teardown

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
)

func TestOnlyKubeProxysVirtualServersArePicked(t *testing.T) {
	const table = `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port Forward Weight ActiveConn InActConn
TCP  0A60000A:0035 rr
  -> 0A60000A:0035      Masq    1      0          0
UDP  0A60000A:0035 rr
TCP  C0000215:7580 rr
UDP  C0000215:7580 wlc
SCTP  C0000215:7581 rr
TCP  C0000263:01BB wlc persistent 360000 FFFFFFFF
TCP  [2001:0db8:0000:0000:0000:0000:0000:0001]:7580 rr
TCP  [2001:0db8:0000:0000:0000:0000:0000:0001]:7582 rr
TCP  [fd00:0096:0000:0000:0000:0000:0000:000a]:0050 rr
FWM  00000001 rr
`
	set := func(name string, port uint16) netlink.IPSetResult {
		return netlink.IPSetResult{SetName: name, Entries: []netlink.IPSetEntry{{}, {Port: &port}}}
	}
	services := []netlink.Addr{{IPNet: &net.IPNet{IP: net.ParseIP("10.96.0.10")}}, {IPNet: &net.IPNet{IP: net.ParseIP("fd00:96::a")}}}
	got := proxyServers(table, services, []netlink.IPSetResult{
		set("KUBE-6-NODE-PORT-TCP", 30082),
		set("KUBE-NODE-PORT-TCP", 30080), set("KUBE-NODE-PORT-SCTP-HASH", 30081), set("KUBE-CLUSTER-IP", 443), set("theirs", 443),
	})
	want := []virtualServer{
		{"TCP", netip.MustParseAddrPort("10.96.0.10:53")},
		{"UDP", netip.MustParseAddrPort("10.96.0.10:53")},
		{"TCP", netip.MustParseAddrPort("192.0.2.21:30080")},
		{"SCTP", netip.MustParseAddrPort("192.0.2.21:30081")},
		{"TCP", netip.MustParseAddrPort("[2001:db8::1]:30082")},
		{"TCP", netip.MustParseAddrPort("[fd00:96::a]:80")},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
