// Package gossip tells agents who is alive and who holds which image.
//
// Traffic is encrypted, but any holder of the key can claim any name, so what
// this package reports is a hint and must never authorise anything.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/release"
)

const (
	// announceWait only paces announcements: one that is queued goes out regardless.
	announceWait = 100 * time.Millisecond
	leaveWait    = 500 * time.Millisecond
)

// Config says who this agent is and where to find the others.
type Config struct {
	// ID is the agent's ID. Agents with another ClusterID, or of another format, are never heard.
	ID, ClusterID string
	// Address is bound, for TCP and UDP, and advertised.
	Address netip.AddrPort
	// Key is the cluster's AES key, of 16, 24 or 32 bytes.
	Key []byte
	// SpareKey, if set, is heard too.
	SpareKey []byte
	// Peers gives the member list's addresses, and is called up to a few times a second.
	// Those that are not alive are joined again and again, so partitions heal.
	Peers func() []netip.AddrPort
	Log   *slog.Logger
}

// Hint is what an agent says about itself.
type Hint struct {
	// Image is the digest of the image that the host holds chunks of. It travels as the node's metadata.
	Image string
}

// Group is this agent's membership. Its methods are safe for concurrent use.
type Group struct {
	list    *memberlist.Memberlist
	keyring *memberlist.Keyring
	members *members
	peers   func() []netip.AddrPort
	log     *slog.Logger
	changed chan struct{}
}

// Start listens on c.Address. Run must follow.
func Start(c Config) (*Group, error) {
	switch {
	case c.ID == "" || c.ClusterID == "":
		return nil, errors.New("gossip needs an agent ID and a cluster ID")
	case !c.Address.IsValid() || c.Address.Addr().IsUnspecified():
		return nil, fmt.Errorf("gossip needs an address that other hosts can reach, not %s", c.Address)
	case c.Peers == nil:
		return nil, errors.New("gossip needs a source of peer addresses")
	}
	// An empty key would turn encryption off.
	if err := memberlist.ValidateKey(c.Key); err != nil {
		return nil, fmt.Errorf("gossip key: %w", err)
	}
	g := &Group{members: newMembers(), peers: c.Peers, log: c.Log, changed: make(chan struct{}, 1)}

	spare := slices.DeleteFunc([][]byte{c.SpareKey}, func(key []byte) bool { return key == nil })
	var err error
	if g.keyring, err = memberlist.NewKeyring(spare, c.Key); err != nil {
		return nil, fmt.Errorf("gossip key: %w", err)
	}
	mc := memberlist.DefaultLANConfig()
	mc.Name, mc.Label, mc.Keyring = c.ID, fmt.Sprint(c.ClusterID, "/", release.Format), g.keyring
	mc.BindAddr, mc.BindPort = c.Address.Addr().Unmap().String(), int(c.Address.Port())
	mc.AdvertiseAddr, mc.AdvertisePort = mc.BindAddr, mc.BindPort
	// Who is alive is only a hint, and each probe wakes two idle hosts.
	mc.ProbeInterval = 3 * time.Second
	// An agent keeps its ID when its host's address changes.
	mc.DeadNodeReclaimTime = time.Second
	mc.Delegate, mc.Events = g.members, g.members
	mc.Logger = slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug)
	if g.list, err = memberlist.Create(mc); err != nil {
		return nil, fmt.Errorf("start gossip on %s: %w", c.Address, err)
	}
	return g, nil
}

// Publish replaces this agent's hint. It never blocks, and sends nothing when
// the hint is unchanged.
func (g *Group) Publish(h Hint) {
	// memberlist would panic.
	if len(h.Image) > memberlist.MetaMaxSize {
		g.log.Error("gossip hint not published: it is too large", "bytes", len(h.Image))
		return
	}
	if g.members.setOwn([]byte(h.Image)) {
		sleep.Wake(g.changed)
	}
}

// Alive maps the ID of each agent that is thought alive, this one included, to
// its latest hint. The map is the caller's.
func (g *Group) Alive() map[string]Hint { return g.members.copyOfHints() }

// Run joins the peers and tells them of each new hint, until ctx ends. It then says goodbye, and releases the address.
func (g *Group) Run(ctx context.Context) {
	var joining sync.WaitGroup
	joining.Go(func() { g.rejoin(ctx) })
	for sleep.UntilWoken(ctx, g.changed) {
		_ = g.list.UpdateNode(announceWait) // It fails only by timing out.
	}
	joining.Wait()
	if err := g.list.Leave(leaveWait); err != nil {
		g.log.Debug("gossip goodbye not confirmed; peers will notice the silence", "error", err)
	}
	_ = g.list.Shutdown() // It logs its failures, and returns none.
}
