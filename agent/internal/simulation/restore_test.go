package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// archive is a backup: the replicated state, and what etcd held.
type archive struct {
	digest    string
	state     fsm.State
	nodes     map[string]node
	installed map[string]bool
}

func (w *world) backUp() {
	w.archives = append(w.archives, &archive{
		digest: fmt.Sprint("sha256:", len(w.archives)), state: w.state(),
		nodes: maps.Clone(w.nodes), installed: maps.Clone(w.installed),
	})
}

// restore mirrors `sealer-seed restore`, which first gives every master the snapshot.
func (w *world) restore() bool {
	s := w.state()
	if w.leader == nil || len(w.archives) == 0 ||
		slices.ContainsFunc(w.machines, func(m *machine) bool { return m.Removal != "" || (m.Role == plan.Master && !m.on) }) {
		return false
	}
	from := pick(w, w.archives)
	w.each(func(m *machine) {
		if m.Role == plan.Master {
			m.snapshot = from
		}
	})
	change := s.Propose(s.Spec)
	change.Restore = new(from.state.RestoreFrom(from.digest))
	// The leader may not learn the outcome; the operator looks again.
	_ = w.leader.Commit(change)
	took := w.state().Restored != s.Restored
	if took {
		clear(w.changing)
	}
	return took
}

// givenUp reports whether the operator has asked for a restore that replaces this etcd.
func (c *etcdCluster) givenUp() bool {
	return c != nil && c.restored != c.world.state().Restored.Generation
}

// rebootstrap replaces etcd, once the first master has made its data from the snapshot.
func (w *world) rebootstrap(m *machine, input plan.EtcdInput) {
	for _, o := range w.machines {
		w.require(o.etcd == nil && o.data == nil, oneCluster, m.NodeName+" bootstraps a restored etcd beside the old member of "+o.NodeName)
	}
	w.note("restored", "%s from %s", m.NodeName, m.snapshot.digest)
	w.etcd = newEtcd(w, input, w.etcd.lastID)
	w.nodes, w.installed = maps.Clone(m.snapshot.nodes), maps.Clone(m.snapshot.installed)
}
