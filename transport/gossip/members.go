package gossip

import (
	"bytes"
	"net/netip"
	"sync"

	"github.com/hashicorp/memberlist"
)

// members is memberlist's delegate. It copies nodes inside the callbacks,
// because the library's own list hands out pointers that it keeps writing to.
type members struct {
	mu    sync.Mutex
	own   []byte
	alive map[string]member
}

type member struct {
	address netip.AddrPort
	hint    Hint
}

func newMembers() *members { return &members{alive: map[string]member{}} }

func (m *members) setOwn(meta []byte) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed = !bytes.Equal(m.own, meta)
	m.own = meta
	return changed
}

func (m *members) hints() map[string]Hint {
	m.mu.Lock()
	defer m.mu.Unlock()
	hints := make(map[string]Hint, len(m.alive))
	for id, peer := range m.alive {
		hints[id] = peer.hint
	}
	return hints
}

func (m *members) addresses() map[netip.AddrPort]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	addresses := make(map[netip.AddrPort]bool, len(m.alive))
	for _, peer := range m.alive {
		addresses[peer.address] = true
	}
	return addresses
}

func (m *members) NotifyJoin(n *memberlist.Node) { m.NotifyUpdate(n) }

func (m *members) NotifyUpdate(n *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(n.Addr)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.alive[n.Name] = member{address: netip.AddrPortFrom(ip.Unmap(), n.Port), hint: Hint{Image: string(n.Meta)}}
}

func (m *members) NotifyLeave(n *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.alive, n.Name)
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
