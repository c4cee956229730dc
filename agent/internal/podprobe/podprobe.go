// Package podprobe measures whether pod traffic passes this host and reaches other hosts.
//
// It attaches two network namespaces with the real CNI plugins, as containerd does for a pod.
// Their packets then meet the same bridge, packet filters and overlay as a pod's.
package podprobe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

const (
	// A round tries firstPeers, and up to mostPeers only if none of those answers.
	firstPeers, mostPeers = 3, 16
	// A failure lasts after more than this many failed rounds in a row, over this long.
	// That outlasts a starved process, a peer's boot, and the repair of flushed rules or routes.
	toleratedRounds, toleratedFor = 3, 90 * time.Second
	// reattachAfter bounds how often a failure makes the namespaces anew, in case it is only theirs.
	reattachAfter = time.Minute
)

// The ways in which traffic fails, once the test pods are attached.
var (
	ErrNotForwarded = errors.New("this host does not forward traffic between its pods")
	ErrNoAnswer     = errors.New("this host's pods get no answer over the pod network")
	// ErrIPv6 comes with one of those if IPv4 works.
	ErrIPv6 = errors.New("with IPv6")
)

// Network is the pod network as containerd is given it.
type Network struct {
	Conflist  string
	PluginDir string
	// Subnet is this host's share of the pod range. SubnetV6 is valid with dual stack.
	Subnet, SubnetV6 netip.Prefix
}

// Prober is for one goroutine at a time. Its zero value is ready, and its namespaces end with the process.
type Prober struct {
	pods  *pair
	doubt doubt
}

// Check probes once. lasting tells a broken network from one that has only lost some packets, or is being repaired.
func (p *Prober) Check(ctx context.Context, network Network) (lasting bool, _ error) {
	err := p.probe(ctx, network)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	return p.doubt.note(err, time.Now()), err
}

func (p *Prober) probe(ctx context.Context, network Network) (err error) {
	if p.pods != nil && (!p.pods.madeFrom(network) || (p.doubt.rounds > 0 && time.Since(p.pods.attached) > reattachAfter)) {
		p.pods.close()
		p.pods = nil
	}
	if p.pods == nil {
		// Real pods hold every address, so there is nothing to measure with.
		if p.pods, err = attachPair(ctx, network); errors.Is(err, errNoAddress) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if !p.pods.reach(ctx, p.pods.answerer.ip) {
		return ErrNotForwarded
	}
	peers, err := host.OverlayPeers()
	if err != nil {
		return err
	}
	peers = after(network.Subnet, peers)
	if err := cross(ctx, peers, p.pods.reachAny, running); err != nil || !network.SubnetV6.IsValid() {
		return err
	}
	if err := p.probeV6(ctx, peers); err != nil {
		return fmt.Errorf("%w, %w", ErrIPv6, err)
	}
	return nil
}

func (p *Prober) probeV6(ctx context.Context, peers []host.OverlayPeer) error {
	if !p.pods.reach(ctx, p.pods.answerer.ipV6) {
		return ErrNotForwarded
	}
	routed, err := host.OverlayPeersV6()
	if err != nil {
		return err
	}
	return cross(ctx, withSubnetsOf(routed, peers), p.pods.reachAny, running)
}

// withSubnetsOf gives each peer the subnet that it has among routed. One that is not there stays, with none, and so never answers.
func withSubnetsOf(routed, peers []host.OverlayPeer) (all []host.OverlayPeer) {
	subnets := map[netip.Addr]netip.Prefix{}
	for _, peer := range routed {
		subnets[peer.IP] = peer.Pods
	}
	for _, peer := range peers {
		all = append(all, host.OverlayPeer{IP: peer.IP, Pods: subnets[peer.IP]})
	}
	return all
}

// after turns the ring of peers so that those after own come first. Each host is then probed by a few others only.
func after(own netip.Prefix, peers []host.OverlayPeer) []host.OverlayPeer {
	i, _ := slices.BinarySearchFunc(peers, own, func(p host.OverlayPeer, own netip.Prefix) int { return p.Pods.Compare(own) })
	return slices.Concat(peers[i:], peers[:i])
}

// cross fails if no peer answers over the pod network, though some run. One answer shows
// that this host's side works; a peer that stays silent finds that out for itself.
func cross(ctx context.Context, peers []host.OverlayPeer,
	reachAny func(context.Context, []host.OverlayPeer) bool, running func(context.Context, []host.OverlayPeer) []string,
) error {
	if len(peers) == 0 || reachAny(ctx, peers[:min(len(peers), firstPeers)]) {
		return nil
	}
	peers = peers[:min(len(peers), mostPeers)]
	silent := running(ctx, peers)
	if len(silent) == 0 || reachAny(ctx, peers) {
		return nil
	}
	return fmt.Errorf("%w from %s", ErrNoAnswer, strings.Join(silent[:min(len(silent), firstPeers)], ", "))
}

// doubt is the current run of failed rounds.
type doubt struct {
	rounds int
	since  time.Time
}

// note reports whether the run has lasted.
func (d *doubt) note(err error, now time.Time) bool {
	if err == nil {
		*d = doubt{}
		return false
	}
	d.rounds++
	if d.rounds == 1 {
		d.since = now
	}
	return d.rounds > toleratedRounds && now.Sub(d.since) >= toleratedFor
}
