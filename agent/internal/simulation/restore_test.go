package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// archive is a backup: the replicated state, and what etcd held.
type archive struct {
	// snapshot stands for etcd's data.
	snapshot   string
	state      fsm.State
	nodes      map[string]node
	installed  map[string]bool
	sealedWith map[string]bool
}

func (w *world) backUp() {
	w.archives = append(w.archives, &archive{
		snapshot: fmt.Sprint("snapshot ", len(w.archives)), state: w.state(),
		nodes: maps.Clone(w.nodes), installed: maps.Clone(w.installed), sealedWith: maps.Clone(w.sealedWith),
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
	digest := string(image.DigestOf([]byte(from.snapshot)))
	for _, m := range w.machines {
		if m.Role == plan.Master && !m.stageRestore(from.snapshot, digest) {
			return false
		}
	}
	change := s.Propose(s.Spec)
	change.Restore = new(from.state.RestoreFrom(digest))
	w.keepKeysIn(change.Restore, from)
	// The leader may not learn the outcome; the operator looks again.
	_ = w.leader.Commit(change)
	took := w.state().Restored != s.Restored
	if took {
		clear(w.changing)
	}
	return took
}

func (m *machine) stageRestore(snapshot, digest string) (staged bool) {
	err := m.operate(func(e *steps.Executor) error {
		sum, size := strings.TrimPrefix(digest, "sha256:"), int64(len(snapshot))
		return e.LocalEtcd(m.stored).StageRestore(m.world.t.Context(), plan.RestoreDir, strings.NewReader(snapshot), sum, size)
	})
	if err != nil {
		m.world.note("restore refused", "%s", m.NodeName)
	}
	return err == nil
}

// givenUp reports whether the operator has asked for a restore that replaces this etcd.
func (c *etcdCluster) givenUp() bool {
	return c != nil && c.restored != c.world.state().Restored.Generation
}

// rebootstrap replaces etcd, once the first master has made its data from the snapshot.
func (w *world) rebootstrap(m *machine, origin etcdOrigin) {
	for _, o := range w.machines {
		w.require(o.etcd == nil && o.data == nil, oneCluster, m.NodeName+" bootstraps a restored etcd beside the old member of "+o.NodeName)
	}
	w.note("restored", "%s from %s", m.NodeName, origin.snapshot)
	w.etcd = newEtcd(w, origin, w.etcd.lastID)
	from := first(w.archives, func(a *archive) bool { return a.snapshot == origin.snapshot })
	w.nodes, w.installed = maps.Clone(from.nodes), maps.Clone(from.installed)
	w.sealedWith = maps.Clone(from.sealedWith)
}
