package gossip

import (
	"bytes"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"
	"k8s.io/apimachinery/pkg/util/sets"
)

// members is memberlist's delegate. It copies nodes inside the callbacks,
// because the library's own list hands out pointers that it keeps writing to.
type members struct {
	mu  sync.Mutex
	own []byte
	// hints and addresses are those of the agents that are alive, by ID.
	hints     map[string]Hint
	addresses map[string]netip.AddrPort
}

func newMembers() *members {
	return &members{hints: map[string]Hint{}, addresses: map[string]netip.AddrPort{}}
}

func (m *members) setOwn(meta []byte) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed = !bytes.Equal(m.own, meta)
	m.own = meta
	return changed
}

func (m *members) copyOfHints() map[string]Hint {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.hints)
}

func (m *members) aliveAt() sets.Set[netip.AddrPort] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return sets.New(slices.Collect(maps.Values(m.addresses))...)
}

func (m *members) NotifyJoin(n *memberlist.Node) { m.NotifyUpdate(n) }

func (m *members) NotifyUpdate(n *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(n.Addr)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hints[n.Name] = Hint{Image: string(n.Meta)}
	m.addresses[n.Name] = netip.AddrPortFrom(ip.Unmap(), n.Port)
}

func (m *members) NotifyLeave(n *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.hints, n.Name)
	delete(m.addresses, n.Name)
}

func (m *members) NodeMeta(int) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.own
}

// Hints travel as node metadata, so the rest of the delegate has nothing to do.

func (*members) NotifyMsg([]byte)                {}
func (*members) GetBroadcasts(int, int) [][]byte { return nil }
func (*members) LocalState(bool) []byte          { return nil }
func (*members) MergeRemoteState([]byte, bool)   {}
