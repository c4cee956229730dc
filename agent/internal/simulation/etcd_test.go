package simulation

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// etcdCluster is nil until the first master has written its data.
type etcdCluster struct {
	world          *world
	initialMembers string
	members        []*etcdMember
	// The members' IDs are above baseID, so that none is that of a member from before a restore.
	baseID, lastID uint64
	// restored is the generation of the restore that made it.
	restored uint64
	full     *fullEtcd
	// preferredLeader leads while it can.
	preferredLeader uint64
	// acknowledged counts the writes that a client was told are safe.
	acknowledged int
}

type etcdMember struct {
	id               uint64
	ip               netip.Addr
	learner, started bool
}

func newEtcd(w *world, origin etcdOrigin, baseID uint64) *etcdCluster {
	c := &etcdCluster{world: w, initialMembers: origin.initialCluster, restored: origin.restored, baseID: baseID, lastID: baseID}
	for entry := range strings.SplitSeq(c.initialMembers, ",") {
		_, address, _ := strings.Cut(entry, "https://")
		c.add(netip.MustParseAddrPort(address).Addr(), false)
	}
	return c
}

func (c *etcdCluster) id() uint64 { return 0xe7cd + c.restored }

// bootstrapEtcd derives the IDs from the member list, as etcd does, so initial members agree without talking.
func (w *world) bootstrapEtcd(m *machine, origin etcdOrigin) (id uint64) {
	if w.etcd == nil {
		w.etcd = newEtcd(w, origin, 0)
	} else if origin.restored > w.etcd.restored {
		w.rebootstrap(m, origin)
	}
	w.require(origin.restored == w.etcd.restored, oneCluster, m.NodeName+" bootstraps an etcd that a restore has replaced")
	w.require(origin.initialCluster == w.etcd.initialMembers, oneCluster, m.NodeName+" bootstraps etcd with other members")
	own := slices.Index(strings.Split(origin.initialCluster, ","), m.NodeName+"="+m.EtcdPeerURL())
	id = w.etcd.baseID + uint64(own+1)
	member := w.etcd.member(id)
	w.require(member == nil || !member.started, oneCluster, m.NodeName+" bootstraps etcd a second time")
	return id
}

func (c *etcdCluster) add(ip netip.Addr, learner bool) *etcdMember {
	c.lastID++
	c.members = append(c.members, &etcdMember{id: c.lastID, ip: ip, learner: learner})
	return c.members[len(c.members)-1]
}

func (c *etcdCluster) member(id uint64) *etcdMember {
	return first(c.members, func(e *etcdMember) bool { return e.id == id })
}

func (c *etcdCluster) memberAt(ip netip.Addr) *etcdMember {
	if c == nil {
		return nil
	}
	return first(c.members, func(e *etcdMember) bool { return e.ip == ip })
}

// etcdAt gives the host whose etcd answers this one at an address, if any.
func (m *machine) etcdAt(ip netip.Addr) *machine {
	return first(m.world.machines, func(other *machine) bool { return other.IP == ip && other.etcd != nil && m.reaches(other) })
}

// votes reports whether a machine runs a voting member.
func (c *etcdCluster) votes(m *machine) bool {
	if m.etcd == nil {
		return false
	}
	member := c.member(m.etcd.member)
	return member != nil && !member.learner
}

func (c *etcdCluster) voters() int {
	return count(c.members, func(e *etcdMember) bool { return !e.learner })
}

func (c *etcdCluster) votersOn(side int) int {
	return count(c.world.machines, func(m *machine) bool { return m.side == side && c.votes(m) })
}

func (c *etcdCluster) quorate(side int) bool {
	return c != nil && c.votersOn(side) >= plan.Majority(c.voters())
}

func (c *etcdCluster) available() bool { return c.quorate(0) || c.quorate(1) }

// leaderOn gives the member that leads on a side of the partition, or zero.
func (c *etcdCluster) leaderOn(side int) (id uint64) {
	if !c.quorate(side) {
		return 0
	}
	for _, m := range c.peers() {
		if m.side == side && (id == 0 || m.etcd.member == c.preferredLeader) {
			id = m.etcd.member
		}
	}
	return id
}

// runEtcd starts the members that kubelets would, and has a client write.
func (w *world) runEtcd() {
	c := w.etcd
	for _, m := range w.machines {
		switch {
		case m.etcd != nil && m.etcd != m.data && w.chance(4):
			m.etcd = nil // It runs on without its files only for a while.
		case m.etcd == nil && m.kubelet && m.etcdPod && m.intact() && !m.diskAway && !w.mishap(30):
			m.etcd, c.member(m.data.member).started = m.data, true
		}
	}
	if !c.available() {
		return
	}
	c.acknowledged++
	for _, m := range w.machines {
		if m.etcd != nil && c.member(m.etcd.member) != nil && c.quorate(m.side) {
			m.etcd.writes = c.acknowledged
		}
	}
}

func (c *etcdCluster) peers() []*machine {
	return slices.DeleteFunc(slices.Clone(c.world.machines), func(m *machine) bool { return !c.votes(m) })
}
