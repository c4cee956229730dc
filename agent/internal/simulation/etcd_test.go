package simulation

import (
	"errors"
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
	// acknowledged counts the writes that a client was told are safe.
	acknowledged int
}

type etcdMember struct {
	id               uint64
	ip               netip.Addr
	learner, started bool
}

// etcdData is a data directory, or the memory of the process that opened it.
type etcdData struct {
	member uint64
	writes int
	// marked means that the journal has heard of it.
	marked bool
}

func newEtcd(w *world, input plan.EtcdInput, baseID uint64) *etcdCluster {
	c := &etcdCluster{world: w, initialMembers: input.InitialCluster, restored: input.Restored.Generation, baseID: baseID, lastID: baseID}
	for entry := range strings.SplitSeq(c.initialMembers, ",") {
		_, address, _ := strings.Cut(entry, "https://")
		c.add(netip.MustParseAddrPort(address).Addr(), false)
	}
	return c
}

func (c *etcdCluster) id() uint64 { return 0xe7cd + c.restored }

// bootstrapEtcd derives the IDs from the member list, as etcd does, so initial members agree without talking.
func (w *world) bootstrapEtcd(m *machine, input plan.EtcdInput) {
	if w.etcd == nil {
		w.etcd = newEtcd(w, input, 0)
	} else if input.Restored.Generation > w.etcd.restored {
		w.rebootstrap(m, input)
	}
	initialMembers := input.InitialCluster
	w.require(input.Restored.Generation == w.etcd.restored, oneCluster, m.NodeName+" founds an etcd that a restore has replaced")
	w.require(initialMembers == w.etcd.initialMembers, oneCluster, m.NodeName+" founds etcd with other members")
	i := slices.IndexFunc(strings.Split(initialMembers, ","), func(entry string) bool { return strings.HasPrefix(entry, m.NodeName+"=") })
	m.data = &etcdData{member: w.etcd.baseID + uint64(i+1)}
	member := w.etcd.member(m.data.member)
	w.require(member == nil || !member.started, oneCluster, m.NodeName+" founds etcd a second time")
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

// runEtcd starts the members that kubelets would, and has a client write.
func (w *world) runEtcd() {
	c := w.etcd
	for _, m := range w.machines {
		switch {
		case m.etcd != nil && m.etcd != m.data && w.chance(4):
			m.etcd = nil // It runs on without its files only for a while.
		case m.etcd == nil && m.kubelet && m.manifest && m.intact() && !w.mishap(30):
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

// join needs a peer, and a member list that is exactly the cluster's.
func (c *etcdCluster) join(m *machine, initialCluster string) {
	member := c.memberAt(m.IP)
	if member == nil || first(c.peers(), m.reaches) == nil || strings.Count(initialCluster, "=") != len(c.members) ||
		slices.ContainsFunc(c.members, func(e *etcdMember) bool { return !strings.Contains(initialCluster, "/"+e.ip.String()+":") }) {
		return
	}
	c.world.require(!member.started, noWriteLost, m.NodeName+" rejoins etcd having forgotten its votes")
	m.data, member.started = &etcdData{member: member.id}, true
}

func (c *etcdCluster) peers() []*machine {
	return slices.DeleteFunc(slices.Clone(c.world.machines), func(m *machine) bool { return !c.votes(m) })
}

func (c *etcdCluster) health(from *machine) []plan.EtcdMemberHealth {
	var members []plan.EtcdMemberHealth
	for _, e := range c.members {
		runs := first(c.world.machines, func(m *machine) bool { return m.etcd != nil && m.etcd.member == e.id && from.reaches(m) })
		members = append(members, plan.EtcdMemberHealth{ID: e.id, Learner: e.learner, Healthy: runs != nil})
	}
	return members
}

// addLearner, promote and remove mirror package internal/etcd.
func (c *etcdCluster) addLearner(from *machine, h plan.Host) (uint64, error) {
	switch earlier := c.memberAt(h.IP); {
	case earlier != nil && (!earlier.learner || earlier.started):
		return 0, errors.New("etcd already has a member there")
	case earlier != nil:
		return earlier.id, nil
	case c.voters() < len(c.members):
		return 0, errors.New("too many learners")
	case c.votersOn(from.side) < c.voters():
		return 0, errors.New("unhealthy cluster")
	}
	return c.add(h.IP, true).id, nil
}

func (c *etcdCluster) promote(from *machine, id uint64) error {
	member := c.member(id)
	if member != nil && !member.learner {
		return nil
	}
	if c.world.flaw != skipsPromotionCheck {
		if err := plan.MayPromoteEtcdMember(c.health(from), id); err != nil {
			return err
		}
	}
	member.learner = false
	return nil
}

func (c *etcdCluster) remove(from *machine, id uint64, rule func([]plan.EtcdMemberHealth, uint64) error, skipped flaw) error {
	if c.member(id) == nil {
		return nil
	}
	if c.world.flaw != skipped {
		if err := rule(c.health(from), id); err != nil {
			return err
		}
	}
	c.members = slices.DeleteFunc(c.members, func(e *etcdMember) bool { return e.id == id })
	return nil
}
