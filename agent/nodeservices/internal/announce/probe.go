package announce

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// probeInterval stays below the 15 ARP packets a second beyond which a switch that inspects them may shut the port.
	probeInterval = 100 * time.Millisecond
	answerWait    = 700 * time.Millisecond
)

// InUse asks the networks for the addresses, and gives the hardware address of the machine that has each.
func (networks Networks) InUse(ctx context.Context, addresses []netip.Addr) (map[netip.Addr]string, error) {
	if len(addresses) == 0 {
		return nil, nil
	}
	var mu sync.Mutex
	found := map[netip.Addr]string{}
	note := func(m message) {
		mu.Lock()
		defer mu.Unlock()
		if slices.Contains(addresses, m.from) {
			found[m.from] = m.sender.String()
		}
	}
	sockets := newInUse[socketKey, *socket]()
	defer func() {
		for key := range sockets.open {
			sockets.close(key)
		}
	}()
	for i := range max(len(addresses), repeats) {
		address := addresses[i%len(addresses)]
		link, p := networks.linkOf(address), protocolOf(address)
		if owner := networks.owner(address); owner != nil {
			note(message{sender: owner.HardwareAddr, from: address})
		}
		if link == nil {
			continue
		}
		s, err := sockets.get(socketKey{keyOf(link), p.etherType()}, func() (*socket, error) {
			return openSocket(link, p.etherType(), func(_ *socket, payload []byte, from net.HardwareAddr) { note(p.parse(payload, from)) })
		})
		if err != nil {
			return nil, err
		}
		s.send(p.probe(link.HardwareAddr, address))
		sleep.For(ctx, probeInterval)
	}
	sleep.For(ctx, answerWait)
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(found), ctx.Err()
}
