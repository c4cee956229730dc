package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// withEtcd gives every master this database, and room on its disk.
func (c *scene) withEtcd(db plan.EtcdDatabase) {
	c.o.Etcd = plan.EtcdHealth{Revision: 9, Members: map[string]plan.EtcdDatabase{}}
	for _, h := range c.s.Spec.Masters() {
		report := c.o.Reports[h.ID].Report
		report.EtcdDiskFree, c.o.Etcd.Members[h.ID] = 10<<30, db
		c.hear(h.ID, report)
	}
}

func TestAFullEtcdIsNotReadyAndGetsItsSpaceBackOneMemberAtATime(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	full := plan.EtcdDatabase{Size: 2 << 30, InUse: 2 << 30, Quota: 2 << 30, Alarms: []string{plan.AlarmNoSpace}}
	c.withEtcd(full)
	want(t, "what is tried", c.run(), "compact-etcd")
	status := NewDesired(c.s).Summarize(c.o)
	want(t, "ready", status.Ready, false)
	wantText(t, "the failure", fmt.Sprint(status.Failure), "etcd is full", "2048 MiB", "quota-backend-bytes")

	full.InUse = 1 << 30
	c.withEtcd(full)
	full.Size = full.InUse
	for _, id := range []string{"m1", "m2", "m3"} {
		want(t, "the tasks", fmt.Sprint(c.decide()), "[defragment-etcd "+id+"]")
		c.o.Etcd.Members[id] = full
	}
	want(t, "the tasks at the end", fmt.Sprint(c.decide()), "[disarm-etcd]")
}

func TestWhatKeepsEtcdFromBeingDefragmented(t *testing.T) {
	for name, hinder := range map[string]func(*scene){
		"nothing":         func(*scene) {},
		"a silent member": func(c *scene) { delete(c.o.Etcd.Members, "m3") },
		"a pause":         func(c *scene) { c.s.Paused = true },
		"autoRepair":      func(c *scene) { c.s.Spec.ReportOnly = true },
		"a turn":          func(c *scene) { c.commit(c.s.Advance("m2", fsm.Changing)) },
		"full disks":      func(c *scene) { c.converge("m1", "m2", "m3") },
	} {
		c := installed(t, testSpec(3, 0))
		c.withEtcd(plan.EtcdDatabase{Size: 1 << 30, InUse: 100 << 20, Quota: 2 << 30})
		hinder(c)
		want(t, "defragmenting with "+name, len(newView(NewDesired(c.s), c.o).etcdUpkeepTasks()) > 0, name == "nothing")
	}
}

func TestASingleMemberIsStoppedOnlyNearItsQuota(t *testing.T) {
	want(t, "half full", needsDefragmenting(plan.EtcdDatabase{Size: 1 << 30, InUse: 1 << 20, Quota: 2 << 30}, 1), false)
	want(t, "nearly full", needsDefragmenting(plan.EtcdDatabase{Size: 1900 << 20, InUse: 1 << 30, Quota: 2 << 30}, 1), true)
}
