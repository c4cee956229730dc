// Package vip has a master hold controlPlaneVIP while its API server is the best that there is.
package vip

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// followInterval is shorter than a claim, so the rule is there when the first packet comes.
	followInterval = 200 * time.Millisecond
	// rulesInterval is how soon a flushed rule comes back.
	rulesInterval = time.Second
	// patience lets an API server fail one probe.
	patience = 2 * time.Second
	// asideFor ends the standing aside of a master whose agent has stopped.
	asideFor = 5 * time.Minute
	// asideWait is how long a master waits to be relieved before it is disrupted all the same.
	asideWait = 5 * time.Second

	offerName = "vip"
)

// Config says what a master holds, and for which server.
type Config struct {
	VIP netip.Addr
	// API is the master's own API server, and CACert the CA of its certificate.
	API    netip.AddrPort
	CACert string
}

// Announcer is announce.Announcer.
type Announcer interface {
	Offer(service string, offers map[netip.Addr]announce.Offer)
	State(netip.Addr) announce.State
}

type rules interface {
	write(translate bool) error
	inPlace() bool
	remove()
}

// Keeper is safe for concurrent use, with one Run at a time.
type Keeper struct {
	Announcer Announcer

	mu         sync.Mutex
	vip        netip.Addr
	health     health
	asideUntil time.Time
	// failure is why the last Run ended, until another has written its rules.
	failure error
}

// offerOf never lets go of the VIP for a server that is only unready: etcd may be slow for all masters, or this be the last.
func offerOf(h health, aside bool) announce.Offer {
	const lastResort, leaving = 1, 2
	switch {
	case h == ready && !aside:
		return announce.Offer{Priority: announce.Fit}
	case h == ready:
		return announce.Offer{Priority: leaving}
	case h == unready:
		return announce.Offer{Priority: lastResort, Patience: patience}
	}
	return announce.Offer{}
}

// Run offers to hold the VIP until ctx ends, and then hands it over.
func (k *Keeper) Run(ctx context.Context, c Config) error {
	transport := newTransport(c)
	defer transport.CloseIdleConnections()
	return k.run(ctx, c.VIP, nftRules{c.VIP, c.API}, func(ctx context.Context) health { return probe(ctx, transport, c) })
}

func (k *Keeper) run(ctx context.Context, vip netip.Addr, r rules, probe func(context.Context) health) error {
	// Empty chains show that the kernel can translate, and clear what a killed process has left.
	err := r.write(false)
	k.locked(func() { k.vip, k.health, k.failure = vip, down, err })
	if err != nil {
		return err
	}
	defer r.remove()
	var prober sync.WaitGroup
	defer prober.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	prober.Go(func() {
		for first := true; first || sleep.For(ctx, probeInterval); first = false {
			attempt, cancel := context.WithTimeout(ctx, probeTimeout)
			found := probe(attempt)
			cancel()
			k.locked(func() { k.health = found })
		}
	})
	err = k.follow(ctx, vip, r)
	k.handOver(vip)
	k.locked(func() { k.failure = err })
	return err
}

// follow keeps the offer in step with the API server, and the rule with the election.
func (k *Keeper) follow(ctx context.Context, vip netip.Addr, r rules) error {
	var translating bool
	var checked time.Time
	for sleep.For(ctx, followInterval) {
		var offer announce.Offer
		k.locked(func() { offer = offerOf(k.health, time.Now().Before(k.asideUntil)) })
		k.Announcer.Offer(offerName, map[netip.Addr]announce.Offer{vip: offer})
		wanted := k.Announcer.State(vip).Role != announce.Standby
		if translating && time.Since(checked) >= rulesInterval {
			translating, checked = r.inPlace() || !wanted, time.Now()
		}
		if wanted == translating {
			continue
		}
		if err := r.write(wanted); err != nil {
			return err
		}
		translating = wanted
	}
	return nil
}

func (k *Keeper) handOver(vip netip.Addr) {
	k.Announcer.Offer(offerName, map[netip.Addr]announce.Offer{vip: {}})
	ctx, cancel := context.WithTimeout(context.Background(), announce.HandOver)
	defer cancel()
	k.awaitRelief(ctx, vip)
	k.Announcer.Offer(offerName, nil)
}

func (k *Keeper) awaitRelief(ctx context.Context, vip netip.Addr) {
	sleep.While(ctx, func() bool { return k.Announcer.State(vip).Role == announce.Holding })
}

// StandAside lets any other ready master take the VIP, or ends that. The first call to stand aside gives them the time to.
func (k *Keeper) StandAside(ctx context.Context, aside bool) {
	k.mu.Lock()
	vip, begins := k.vip, aside && !time.Now().Before(k.asideUntil)
	k.asideUntil = time.Time{}
	if aside {
		k.asideUntil = time.Now().Add(asideFor)
	}
	k.mu.Unlock()
	if begins {
		ctx, cancel := context.WithTimeout(ctx, asideWait)
		defer cancel()
		k.awaitRelief(ctx, vip)
	}
}

// Report says whether this master serves the VIP, or else what keeps it from that.
func (k *Keeper) Report(vip netip.Addr) (holds bool, problem string) {
	state := k.Announcer.State(vip)
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.failure != nil:
		return false, k.failure.Error()
	case !state.OnLink:
		return false, "none of its networks has " + vip.String()
	case state.Stranger != "":
		return false, "another machine, " + state.Stranger + ", answers for " + vip.String()
	case k.health == down:
		return false, "its API server does not answer"
	case k.health == unnamed:
		return false, "its API server's certificate is not valid for " + vip.String()
	case k.health == unready:
		return false, "its API server is not ready"
	}
	return state.Role == announce.Holding, ""
}

func (k *Keeper) locked(work func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	work()
}
