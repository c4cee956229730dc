package agent

import (
	"cmp"
	"context"
	"hash/maphash"
	"net/netip"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/gossip"
	"github.com/sealer-seed/sealer/transport/pki"
	"github.com/sealer-seed/sealer/transport/swarm"
)

const (
	shareInterval = 500 * time.Millisecond
	// fetchSpell ends a fetch now and then, in case the plan names another image.
	fetchSpell = time.Minute
)

// shareImage tells the gossip what this host holds. On a master it also fetches
// every blob, of any role or architecture, so that no host needs the laptop again.
// The store is only a cache, so refilling it is no repair, and goes on during a pause.
func (a *Agent) shareImage(ctx context.Context) {
	for pause(ctx, shareInterval) {
		p := a.runner.Plan()
		img, err := a.store.Image(image.Digest(p.Image.Digest))
		if err != nil {
			continue // the plan's first step fetches the metadata
		}
		a.gossip.Publish(gossip.Hint{Image: p.Image.Digest, Complete: a.holdsAll(img)})
		blobs := img.Blobs()
		if p.Host.Role != plan.Master {
			blobs = img.BlobsFor(p.Host.Facts.Arch, p.Host.Role)
		}
		spell, cancel := context.WithTimeout(ctx, fetchSpell)
		if err := a.fetcher.Fetch(spell, img, blobs); err != nil && spell.Err() == nil {
			a.log.Warn("the image cannot be stored", "error", err)
			<-spell.Done()
		}
		cancel()
	}
}

func (a *Agent) holdsAll(img *image.Image) bool {
	return !slices.ContainsFunc(img.Blobs(), func(b image.Blob) bool { return !a.store.Has(b) })
}

// peerOrder differs between hosts and is steady within one, so load spreads and connections are reused.
var peerOrder = maphash.MakeSeed()

// swarmPeers leads with two masters, where new chunks appear. Workers are
// candidates only while the gossip says that they are alive and have the image.
func (a *Agent) swarmPeers() []swarm.Peer {
	alive, wanted := a.gossip.Alive(), a.runner.Plan().Image.Digest
	members := slices.DeleteFunc(slices.Clone(a.mesh.Roster().Members), func(m pki.Member) bool {
		return m.ID == a.mesh.Self().ID || m.Role != plan.Master && alive[m.ID].Image != wanted
	})
	slices.SortFunc(members, func(x, y pki.Member) int {
		return cmp.Compare(maphash.String(peerOrder, x.ID), maphash.String(peerOrder, y.ID))
	})
	var first, rest []swarm.Peer
	for _, m := range members {
		conn, err := a.mesh.Conn(m.ID)
		if err != nil {
			continue // it has just left the roster
		}
		peer := swarm.Peer{Name: m.NodeName, Conn: conn}
		if _, up := alive[m.ID]; up && m.Role == plan.Master && len(first) < 2 {
			first = append(first, peer)
		} else {
			rest = append(rest, peer)
		}
	}
	return append(first, rest...)
}

func (a *Agent) gossipPeers() []netip.AddrPort {
	var peers []netip.AddrPort
	for _, m := range a.mesh.Roster().Members {
		peers = append(peers, netip.AddrPortFrom(m.IP, plan.GossipPort))
	}
	return peers
}

// pause reports false when ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
