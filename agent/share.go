package agent

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/gossip"
	"github.com/sealer-seed/sealer/transport/swarm"
)

const (
	// shareInterval is how soon a blob that was deleted behind the store's back is missed.
	shareInterval = 10 * time.Second
	// maxWorkerPeers bounds the connections that a fetch opens.
	maxWorkerPeers = 24
)

// shareImage keeps the store in step with the plan's image. A master fetches every blob,
// of any role or architecture, so that no host needs the laptop again. The store is
// only a cache, so refilling it is no repair, and goes on during a pause.
func (a *Agent) shareImage(ctx context.Context) {
	for ctx.Err() == nil {
		p, sharing, stop := a.runner.WhileImageStays(ctx)
		var keeping sync.WaitGroup
		for name, digest := range map[string]string{plan.CurrentImageName: p.Image.Digest, plan.NextImageName: p.NextImage} {
			if digest != "" {
				a.gossip.Publish(gossip.Hint{Image: cmp.Or(p.NextImage, p.Image.Digest)})
				keeping.Go(func() { a.ensureImage(sharing, p, name, image.Digest(digest)) })
			}
		}
		<-sharing.Done()
		keeping.Wait()
		stop()
	}
}

func (a *Agent) ensureImage(ctx context.Context, p plan.Plan, name string, digest image.Digest) {
	for collected := false; ctx.Err() == nil; {
		img, err := a.fetcher.Image(ctx, digest)
		// Old images go first, since the new one may need their room.
		if err == nil && !collected {
			collected = a.collect(p, name, img)
		}
		if err == nil && p.Host.Role == plan.Master {
			err = a.fetcher.Fetch(ctx, img, img.Blobs())
		} else if err == nil {
			err = a.fetcher.Fetch(ctx, img, img.BlobsFor(p.Host.Facts.Arch, p.Host.Role))
		}
		changed := a.store.Changed()
		if err != nil && ctx.Err() == nil {
			a.log.Warn("the image cannot be stored", "error", err)
			changed = nil
		}
		sleep.Until(ctx, changed, shareInterval)
	}
}

// collect leaves in the store the plan's images and the one before them. Only the
// newest of them collects, or it could lose its first blobs.
func (a *Agent) collect(p plan.Plan, name string, img *image.Image) (done bool) {
	err := a.store.Tag(name, img.Digest)
	if err == nil && p.NextImage == "" {
		_ = a.store.Untag(plan.NextImageName) // there is seldom one
	}
	if err == nil && (p.NextImage == "" || name == plan.NextImageName) {
		_, err = a.store.Collect()
	}
	if err != nil && !errors.Is(err, image.ErrInUse) {
		a.log.Warn("old images stay in the store", "error", err)
	}
	return err == nil
}

// peerOrder differs between hosts and is steady within one, so load spreads and connections are reused.
var peerOrder = maphash.MakeSeed()

// swarmPeers lists the masters, and some of the workers that the gossip says are alive,
// by preference those that are at work on the same image.
func (a *Agent) swarmPeers() []swarm.Peer {
	p := a.runner.Plan()
	alive, wanted, memberList := a.gossip.Alive(), cmp.Or(p.NextImage, p.Image.Digest), a.mesh.MemberList()
	workers := lists.Filter(memberList.Members, func(m pki.Member) bool {
		_, up := alive[m.ID]
		return m.Role != plan.Master && up
	})
	rank := func(m pki.Member) uint64 {
		if alive[m.ID].Image == wanted {
			return maphash.String(peerOrder, m.ID) >> 1
		}
		return maphash.String(peerOrder, m.ID) | 1<<63
	}
	slices.SortFunc(workers, func(x, y pki.Member) int { return cmp.Compare(rank(x), rank(y)) })
	var peers []swarm.Peer
	for _, m := range append(memberList.Masters(), workers[:min(len(workers), maxWorkerPeers)]...) {
		if m.ID == a.mesh.Self().ID {
			continue
		}
		// An error means that it has just left the member list.
		if conn, err := a.mesh.Conn(m.ID); err == nil {
			peers = append(peers, swarm.Peer{Name: m.NodeName, Conn: conn, Source: m.Role == plan.Master})
		}
	}
	return peers
}

func (a *Agent) gossipPeers() []netip.AddrPort {
	return lists.Map(a.mesh.MemberList().Members, func(m pki.Member) netip.AddrPort { return netip.AddrPortFrom(m.IP, plan.GossipPort) })
}
