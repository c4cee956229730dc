package flannel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
)

func TestThePodNetworkStartsAgainOnceItsRoutesAreGone(t *testing.T) {
	route := func(destination string, metric int) netlink.Route {
		_, network, _ := net.ParseCIDR(destination)
		return netlink.Route{Dst: network, Priority: metric}
	}
	peer, own := route("100.64.2.0/24", 0), route("100.64.0.0/10", ownRangeMetric)
	for name, c := range map[string]struct {
		routes []netlink.Route
		err    error
		lost   bool
	}{
		"all is in place":                 {routes: []netlink.Route{peer, own}},
		"the kernel does not answer":      {err: errors.New("interrupted")},
		"the link went down and up":       {lost: true},
		"flannel has made the link again": {routes: []netlink.Route{peer}, lost: true},
		"the link is gone":                {err: netlink.LinkNotFoundError{}, lost: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			config := podnet.Config{PodCIDR: netip.MustParsePrefix("100.64.0.0/10")}
			err := awaitLostRoutes(ctx, config, func() ([]netlink.Route, error) { return c.routes, c.err })
			if strings.Contains(err.Error(), "has lost its routes") != c.lost {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}
