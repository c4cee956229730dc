package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"

	"github.com/moby/moby/client"
)

// Ports are picked here, since those that an engine picks change at every
// start. The range lies below the ephemeral ones, so no outgoing connection
// takes the port of a stopped host.
const firstPort, portCount = 20000, 10000

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// FreePorts returns count loopback ports that nothing listens on and that no
// host of any group has, running or not.
func (e *Engine) FreePorts(ctx context.Context, count int) ([]uint16, error) {
	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return nil, e.unreachable(err)
	}
	taken := map[uint16]bool{}
	for _, c := range containers.Items {
		for _, port := range c.Ports {
			taken[port.PublicPort] = true
		}
		var published map[uint16]uint16
		if json.Unmarshal([]byte(c.Labels[portsLabel]), &published) == nil {
			for _, port := range published {
				taken[port] = true
			}
		}
	}
	var free []uint16
	for _, offset := range rand.Perm(portCount) {
		if len(free) == count {
			return free, nil
		}
		port := uint16(firstPort + offset)
		if taken[port] {
			continue
		}
		if listener, err := net.Listen("tcp", netip.AddrPortFrom(loopback, port).String()); err == nil {
			listener.Close()
			free = append(free, port)
		}
	}
	return nil, fmt.Errorf("fewer than %d ports from %d to %d are free on %s", count, firstPort, firstPort+portCount-1, loopback)
}
