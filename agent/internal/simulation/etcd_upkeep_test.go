package simulation

import (
	"errors"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// fullEtcd is an etcd whose history has filled its quota. It refuses the writes of the operator's clients;
// those of the kubelets and the leader are not held up here.
type fullEtcd struct {
	revision  int64
	compacted bool
	// bloated has the members that are still to be defragmented.
	bloated map[uint64]bool
}

func (w *world) fillEtcd() bool {
	c := w.etcd
	if !w.state().APIOpen || !c.available() || c.full != nil {
		return false
	}
	c.full = &fullEtcd{revision: int64(len(w.trace)), bloated: map[uint64]bool{}}
	for _, member := range c.members {
		c.full.bloated[member.id] = true
	}
	return true
}

func (t *leaderTerm) probeEtcd() {
	s, c := t.world.state(), t.world.etcd
	t.health = (plan.EtcdHealth{Unprobed: !s.APIOpen})
	if !s.APIOpen {
		return
	}
	if !c.quorate(t.side) {
		t.health.Error = errNoQuorum.Error()
		return
	}
	quota := planner.EtcdQuota(s.Spec)
	t.health.Members = map[string]plan.EtcdDatabase{}
	for _, m := range t.world.machines {
		if !t.reaches(m) || !c.votes(m) || s.EtcdMembers[m.ID].Status != fsm.MemberVoter || s.Slots[m.ID].Stage == fsm.Detaching {
			continue
		}
		db := plan.EtcdDatabase{Size: 1 << 20, InUse: 1 << 20, Quota: quota}
		if full := c.full; full != nil {
			t.health.Revision, db.Alarms = full.revision, []string{plan.AlarmNoSpace}
			if !full.compacted {
				db.Size, db.InUse = quota, quota
			} else if full.bloated[m.etcd.member] {
				db.Size = quota
			}
		}
		t.health.Members[m.ID] = db
	}
}

func (t *leaderTerm) runEtcdUpkeep(state fsm.State, task planner.Task) error {
	c := t.world.etcd
	t.probeEtcd()
	if len(t.health.Members) != len(state.EtcdMembers) {
		return errors.New("not every member answers")
	}
	defer t.probeEtcd()
	if c.full == nil {
		return nil
	}
	switch task.Kind {
	case plan.CompactEtcd:
		c.full.compacted = true
	case plan.DisarmEtcd:
		c.full = nil
	default:
		delete(c.full.bloated, c.memberAt(task.Host.IP).id)
	}
	return nil
}
