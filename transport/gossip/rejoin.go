package gossip

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	firstJoinDelay = 200 * time.Millisecond
	maxJoinDelay   = 15 * time.Second
	restWhenWhole  = 3 * time.Second
	// One answer brings the whole membership, so a few joins at a time suffice
	// however long the member list is.
	joinsPerRound    = 3
	maxJoinsInFlight = 16
)

type joinSchedule struct {
	next  time.Time
	delay time.Duration
}

// rejoin keeps joining the listed agents that are not alive. memberlist stops
// talking to the dead, so it would never heal a long partition by itself.
func (g *Group) rejoin(ctx context.Context) {
	inFlight := make(chan struct{}, maxJoinsInFlight)
	var missing map[netip.AddrPort]joinSchedule
	for ctx.Err() == nil {
		now, alive, before := time.Now(), g.members.aliveAt(), missing
		missing = map[netip.AddrPort]joinSchedule{}
		var due []netip.AddrPort
		for _, address := range g.peers() {
			address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
			if alive.Has(address) {
				continue
			}
			missing[address] = before[address]
			if !now.Before(before[address].next) {
				due = append(due, address)
			}
		}
		rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		for _, address := range due[:min(len(due), joinsPerRound, cap(inFlight)-len(inFlight))] {
			delay := min(max(2*missing[address].delay, firstJoinDelay), maxJoinDelay)
			missing[address] = joinSchedule{next: now.Add(delay), delay: delay}
			inFlight <- struct{}{}
			// A join cannot be cancelled, so Run leaves it to its own timeout.
			go func() {
				defer func() { <-inFlight }()
				if _, err := g.list.Join([]string{address.String()}); err != nil {
					g.log.Debug("gossip peer does not answer", "peer", address, "error", err)
				}
			}()
		}
		rest := firstJoinDelay
		if len(missing) == 0 {
			rest = restWhenWhole
		}
		sleep.For(ctx, rest)
	}
}
