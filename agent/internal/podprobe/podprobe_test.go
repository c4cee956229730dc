package podprobe

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

func peer(n int) host.OverlayPeer {
	return host.OverlayPeer{IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}), Pods: netip.MustParsePrefix(fmt.Sprintf("100.64.%d.0/24", n))}
}

func TestOnlyAHostThatNoRunningPeerAnswersIsAtFault(t *testing.T) {
	// A letter for each peer: it answers, is off, or runs and is silent.
	for states, want := range map[string]struct {
		asked  int
		silent string
	}{
		"":                       {0, ""},
		"aaaaaaaa":               {3, ""},
		"osaaaaaa":               {3, ""},
		"o":                      {1, ""},
		"oosa":                   {4, ""},
		"os":                     {2, "from 192.0.2.1"},
		strings.Repeat("s", 100): {16, "from 192.0.2.0, 192.0.2.1, 192.0.2.2"},
	} {
		var peers []host.OverlayPeer
		for n := range states {
			peers = append(peers, peer(n))
		}
		state := func(p host.OverlayPeer) byte { return states[p.IP.As4()[3]] }
		asked := 0
		err := cross(t.Context(), peers, func(_ context.Context, peers []host.OverlayPeer) bool {
			asked = len(peers)
			return slices.ContainsFunc(peers, func(p host.OverlayPeer) bool { return state(p) == 'a' })
		}, func(_ context.Context, peers []host.OverlayPeer) (up []string) {
			for _, p := range peers {
				if state(p) != 'o' {
					up = append(up, p.IP.String())
				}
			}
			return up
		})
		if asked != want.asked || (err == nil) != (want.silent == "") || (err != nil && !strings.HasSuffix(err.Error(), want.silent)) {
			t.Errorf("%q: asked %d peers, and got %v", states, asked, err)
		}
	}
}

func TestEachHostStartsWithThePeersAfterIt(t *testing.T) {
	got := after(peer(2).Pods, []host.OverlayPeer{peer(0), peer(1), peer(3)})
	if want := []host.OverlayPeer{peer(3), peer(0), peer(1)}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAFailureThatLastsCounts(t *testing.T) {
	for name, c := range map[string]struct {
		rounds  string
		apart   time.Duration
		lasting bool
	}{
		"broken":             {"xxxxxx", 20 * time.Second, true},
		"being repaired":     {"xxxx", 20 * time.Second, false},
		"lossy":              {"xxxx.xxxx.xxxx", 20 * time.Second, false},
		"a starved agent":    {"xxx", time.Minute, false},
		"passes in a hurry":  {"xxxxxxxxxx", time.Second, false},
		"broken, and mended": {"xxxxxx.", 20 * time.Second, false},
	} {
		var d doubt
		now, lasting := time.Now(), false
		for _, round := range c.rounds {
			now = now.Add(c.apart)
			lasting = d.note(map[rune]error{'x': ErrNotForwarded}[round], now)
		}
		if lasting != c.lasting {
			t.Errorf("%s: lasting = %t", name, lasting)
		}
	}
}

func TestTheAnswererHasTheLastAddress(t *testing.T) {
	for subnet, want := range map[string]string{"100.64.3.0/24": "100.64.3.254", "10.0.4.0/22": "10.0.7.254", "10.0.0.64/26": "10.0.0.126"} {
		if got := answererOf(netip.MustParsePrefix(subnet)); got.String() != want {
			t.Errorf("%s: got %s", subnet, got)
		}
	}
}

func TestAPeerWithNoIPv6RouteStillCounts(t *testing.T) {
	routed := host.OverlayPeer{IP: peer(2).IP, Pods: netip.MustParsePrefix("fd00:0:0:2::/64")}
	got := withSubnetsOf([]host.OverlayPeer{routed}, []host.OverlayPeer{peer(1), peer(2)})
	if want := []host.OverlayPeer{{IP: peer(1).IP}, routed}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
