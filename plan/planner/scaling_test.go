package planner

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// cloudScene has three workers, and may have from two to four.
type cloudScene struct {
	*scene
	lasting WorkersSince
}

func inCloud(t *testing.T) *cloudScene {
	spec := testSpec(1, 3)
	spec.Cloud = plan.Cloud{RAMRole: "r", ReplaceAfter: time.Minute, Scale: plan.Scale{Min: 2, Max: 4, IdleAfter: time.Minute}}
	for i := range spec.Hosts[1:] {
		spec.Hosts[i+1].Address = plan.InstanceName{Role: plan.Worker, Number: i + 1}.In("test")
	}
	return &cloudScene{scene: installed(t, spec)}
}

// scale gives the reason for the changes that it commits, or else the warning.
func (c *cloudScene) scale(demand Demand) string {
	d := NewDesired(c.s).DecideScaling(c.o, demand, c.lasting)
	c.lasting = d.Since
	for _, change := range d.Changes {
		c.commit(change)
	}
	if len(d.Changes) == 0 {
		return d.Warning
	}
	return d.Reason
}

func (c *cloudScene) kill(ids ...string) {
	for _, id := range ids {
		delete(c.o.Reports, id)
		c.o.Nodes[id] = Node{}
	}
}

func TestTheLeaderAddsWorkersUpToTheLimit(t *testing.T) {
	c := inCloud(t)
	want(t, "at rest", c.scale(Demand{}), "")
	want(t, "pods wait", c.scale(Demand{Missing: 5}), "add 1 worker(s), as pods cannot be scheduled")
	want(t, "while it comes", c.scale(Demand{Missing: 5}), "")

	const name = "test-node-4-r1"
	pendingInstance := c.s.PendingInstances[name]
	pendingInstance.Key = "first"
	c.commit(fsm.SetPendingInstance{Name: name, PendingInstance: pendingInstance})
	pendingInstance.Key = "second"
	_, err := c.s.Apply(fsm.SetPendingInstance{Name: name, PendingInstance: pendingInstance})
	want(t, "a second agent is refused", errors.Is(err, fsm.ErrStale), true)

	c.wait(fsm.JoinTimeout + time.Second)
	want(t, "it never comes", c.scale(Demand{}), name+" was not Ready in time")
	want(t, "retired", fmt.Sprint(c.s.Retired), "["+name+"]")
	_, err = c.s.Apply(c.s.WithHost(plan.Host{ID: "late", Role: plan.Worker, Address: name}))
	want(t, "an instance that is being deleted is refused", errors.Is(err, fsm.ErrStale), true)
}

func TestAnIdleWorkerGoesOnlyAfterAWhileAndAboveTheLeast(t *testing.T) {
	c, idle := inCloud(t), Demand{Spare: []string{"w1", "w2", "w3"}}
	want(t, "at first", c.scale(idle), "")
	c.wait(time.Minute)
	want(t, "busy for a moment", c.scale(Demand{}), "")
	want(t, "idle again", c.scale(idle), "")
	c.wait(time.Minute)
	want(t, "long idle", c.scale(idle), "remove test-node-3, which has long been idle")
	want(t, "one at a time", c.scale(idle), "")

	c.decide()
	c.o.TaskFailure = &plan.Failure{Step: "drain-node w3"}
	want(t, "a drain that fails", c.scale(idle), "keep test-node-3, which does not drain")

	c = inCloud(t)
	c.edit(func(s *plan.Spec) { s.Cloud.Scale.Min = 3 })
	c.scale(idle)
	c.wait(time.Hour)
	want(t, "at the least", c.scale(idle), "")
}

func TestADeadWorkerIsReplacedUnlessThatCouldLoseData(t *testing.T) {
	for outcome, prepare := range map[string]func(*cloudScene) Demand{
		"replace test-node-1": func(*cloudScene) Demand { return Demand{} },
		"test-node-1 is dead": func(*cloudScene) Demand { return Demand{HoldsData: []string{"w1"}} },
		"2 of 3 workers":      func(c *cloudScene) Demand { c.kill("w2"); return Demand{} },
		"":                    func(c *cloudScene) Demand { c.commit(fsm.SetPaused(true)); return Demand{} },
	} {
		c := inCloud(t)
		c.kill("w1")
		demand := prepare(c)
		want(t, "at first", c.scale(demand), "")
		c.wait(time.Minute)
		if got := c.scale(demand); !strings.HasPrefix(got, outcome) || (outcome == "" && got != "") {
			t.Errorf("got %q, want %q", got, outcome)
		}
	}
}

func TestADeadWorkerWhoseNodeWasDeletedIsSpared(t *testing.T) {
	c := inCloud(t)
	c.kill("w1")
	delete(c.o.Nodes, "w1")
	c.scale(Demand{})
	c.wait(time.Minute)
	if got := c.scale(Demand{}); !strings.Contains(got, "its Node is missing") {
		t.Errorf("got %q", got)
	}
}

func TestADeadWorkerWhoseDisksCannotBeKeptStaysAndHoldsUpNoOther(t *testing.T) {
	c := inCloud(t)
	c.kill("w1")
	c.scale(Demand{})
	c.wait(time.Minute)
	want(t, "its disks are to be kept first", NewDesired(c.s).DecideScaling(c.o, Demand{}, c.lasting).KeepDisks, true)
	refused := Demand{DisksAtRisk: map[string]string{"test-node-1": "Forbidden"}}
	want(t, "the warning", c.scale(refused), "test-node-1 is dead, and is not replaced as its data disks cannot be kept: Forbidden")
	refused.Missing = 1
	want(t, "pods wait", c.scale(refused), "add 1 worker(s), as pods cannot be scheduled")
}

// replacing has decided to replace w1.
func replacing(t *testing.T) *cloudScene {
	c := inCloud(t)
	c.kill("w1")
	c.scale(Demand{})
	c.wait(time.Minute)
	want(t, "the decision", c.scale(Demand{}), "replace test-node-1, which stays dead")
	return c
}

func TestTheInstanceGoesBeforeItsNode(t *testing.T) {
	c := replacing(t)
	want(t, "the tasks while the instance may run", c.run(), "")
	due := NewDesired(c.s).InstancesToDelete(c.o)
	if len(due) != 1 || due[0].ID != "w1" {
		t.Fatalf("the instances to delete are %v", due)
	}
	c.commit(c.s.InstanceIsGone("w1"))
	want(t, "the tasks once it is gone", c.run(), "delete-node w1")
	want(t, "the hosts", len(c.s.Spec.Hosts), 3)
	want(t, "the instances still to delete", len(c.s.Retired)+len(NewDesired(c.s).InstancesToDelete(c.o)), 0)
}

func TestNoInstanceIsDeletedWhileItsHostIsHeardOrTheClusterPaused(t *testing.T) {
	c := replacing(t)
	c.run()
	c.hear("w1", plan.Report{})
	want(t, "while it reports", len(NewDesired(c.s).InstancesToDelete(c.o)), 0)
	c.kill("w1")
	c.commit(fsm.SetPaused(true))
	want(t, "while paused", len(NewDesired(c.s).InstancesToDelete(c.o)), 0)
}

func TestAWorkerLeavesWithoutItsInstanceOnceTheRoleIsGone(t *testing.T) {
	c := replacing(t)
	c.edit(func(s *plan.Spec) { s.Cloud.RAMRole = "" })
	want(t, "the tasks", c.run(), "delete-node w1")
}

func TestAnInstanceThatWasMadeAgainUnderItsNameStays(t *testing.T) {
	c := replacing(t)
	c.commit(c.s.WithHost(plan.Host{ID: "again", Role: plan.Worker, Address: "test-node-1", NodeName: "again"}))
	want(t, "the tasks", c.run(), "delete-node w1")
	want(t, "the instances to delete", len(c.s.Retired)+len(NewDesired(c.s).InstancesToDelete(c.o)), 0)
}

func TestAWorkersPauseOutlivesTheLeader(t *testing.T) {
	c := inCloud(t)
	diesUnderANewLeader := func(last plan.Report) string {
		c.hear("w1", last)
		for range 2 {
			if change, due := PauseChange(c.s, c.o); due {
				c.commit(change)
			}
			c.kill("w1")
		}
		c.lasting = WorkersSince{}
		c.scale(Demand{})
		c.wait(time.Minute)
		return c.scale(Demand{})
	}
	want(
		t,
		"paused",
		diesUnderANewLeader(plan.Report{Paused: true}),
		"test-node-1 is dead, and is not replaced as it was paused at its last report",
	)
	want(t, "resumed", diesUnderANewLeader(plan.Report{}), "replace test-node-1, which stays dead")
}

func TestOnlyMastersWithARoleGuardTheMetadataService(t *testing.T) {
	guards := func(s fsm.State, id string) bool {
		_, planned := s.Plans[id].Step(plan.GuardMetadata)
		return planned
	}
	c := inCloud(t)
	want(t, "a master", guards(c.s, "m1"), true)
	want(t, "a worker", guards(c.s, "w1"), false)

	spec := testSpec(1, 0)
	spec.Network.Plugin = plan.PluginNone
	plain := installed(t, spec)
	want(t, "a master with no role", guards(plain.s, "m1"), false)
	plain.edit(func(s *plan.Spec) { s.Cloud.RAMRole = "r" })
	plain.decide()
	want(t, "a master that gets one, with another pod network", guards(plain.s, "m1"), true)
}

func TestLargestPartOutside(t *testing.T) {
	for whole, usable := range map[string]string{"100.64.0.0/10": "100.64.0.0/11", "100.96.0.0/12": "100.104.0.0/13", "10.0.0.0/8": "10.0.0.0/8", "100.100.0.0/16": "invalid Prefix"} {
		want(t, whole, plan.LargestPartOutside(netip.MustParsePrefix(whole), plan.CloudServices).String(), usable)
	}
}

func TestAShapesDigestStaysAsInstancesCarryIt(t *testing.T) {
	if got := (plan.Shape{CPU: 2, MemoryGiB: 4, OSImage: "i", InstanceType: "t", SystemDiskGiB: 100, DataDisksGiB: []int{1}}).Digest(); got != "ab0709f3969c" {
		t.Errorf("the digest is now %s, so every instance would be replaced", got)
	}
}
