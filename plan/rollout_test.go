package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// run lets tasks work and hosts that are heard converge, until nothing is left to do. It lists the tasks, and the sets of hosts that change together.
func (c *scene) run(stuck ...string) string {
	var story []string
	for range 100 {
		tasks := slices.DeleteFunc(c.decide(), func(t Task) bool { return slices.Contains(stuck, t.String()) || t.Kind == MarkNode })
		var changing []string
		for _, h := range c.s.Spec.Hosts {
			if _, heard := c.o.report(h.ID); heard && !c.o.converged(c.s.Plans[h.ID]) && !slices.Contains(stuck, h.ID) {
				if c.converge(h.ID); c.s.Turns[h.ID].Stage == Changing {
					changing = append(changing, h.ID)
				}
				if _, leaves := c.s.Plans[h.ID].Step(Leave); leaves {
					delete(c.o.Reports, h.ID)
				}
			}
		}
		if len(changing) > 0 {
			story = append(story, strings.Join(changing, "+"))
		}
		for _, task := range tasks {
			if c.finish(task); !strings.HasSuffix(string(task.Kind), "-addon") && task.Kind != PublishConfig && task.Kind != UncordonNode {
				story = append(story, task.String())
			}
		}
	}
	return strings.Join(story, ", ")
}

func upgrade(s *Spec) {
	s.Image = Image{Reference: "new", Digest: "sha256:2", Core: "2", Kubernetes: "v1.35.0"}
}

func TestAnUpgradeGoesMastersFirstAndWorkersInBatches(t *testing.T) {
	c := installed(t, testSpec(2, 4))
	c.edit(func(s *Spec) { upgrade(s); s.Upgrade.MaxUnavailableWorker = "50%" })
	want(t, "the upgrade", c.run(), "back-up, drain-node m2, m2, drain-node m1, m1, drain-node w1, drain-node w2, w1+w2, drain-node w3, drain-node w4, w3+w4")
	want(t, "the addons' version", c.s.AddonImage.Kubernetes, "v1.35.0")
	want(t, "ready", c.s.Outlook().Summarize(c.o).Ready, true)
}

func TestNewChartsAloneDisruptNothing(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(func(s *Spec) { s.Image.Digest, s.Image.Charts = "sha256:2", map[string]string{"shop": "sha256:3"} })
	want(t, "what happens", c.run(), "")
	want(t, "the worker's image", c.s.Plans["w1"].Image.Digest, "sha256:2")
}

func TestABrokenMasterHaltsTheRolloutAndGetsItsFix(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	set := func(value string) {
		c.edit(func(s *Spec) { s.Kubernetes.APIServer.Args = map[string]string{"v": value} })
	}
	has := func(id, value string) bool {
		step, _ := c.s.Plans[id].Step(WriteControlPlane)
		return strings.Contains(step.Kubeadm.Config, "value: "+value)
	}
	set("broken")
	c.run("m2")
	want(t, "the masters that were changed", fmt.Sprint(has("m1", "broken"), has("m2", "broken"), has("m3", "broken")), "false true false")
	set("mended")
	want(t, "the rollout", c.run(), "m2, m3, m1")
}

func TestAStuckDrainStopsTheRolloutUntilItIsCalledOff(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	old := c.s.Spec.Image
	c.edit(upgrade)
	want(t, "the upgrade", c.run("drain-node m1"), "back-up")
	back := c.s.Spec
	back.Image = old
	_, err := ReviewSpec(c.s.Spec, back, c.s.Versions())
	want(t, "the refusal of going back", err, nil)
	c.edit(func(s *Spec) { s.Image = old })
	want(t, "going back", c.run(), "")
	want(t, "the turns", len(c.s.Turns), 0)
}

func TestWorkersThatAreDownUseUpTheBudget(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	delete(c.o.Reports, "w2")
	c.o.Nodes["w2"] = Node{}
	c.edit(upgrade)
	want(t, "the upgrade", c.run(), "back-up, drain-node m1, m1")
	want(t, "the reason", c.s.Outlook().Summarize(c.o).Hosts[1].Activity, "waiting for workers that are down: 1, and upgrade.maxUnavailableWorker allows 1")
}

func TestAHostAddedDuringAnUpgradeStartsOnTheOldImage(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *Spec) { upgrade(s); s.Hosts = testSpec(1, 1).Hosts })
	c.decide()
	want(t, "its version", c.s.Plans["w1"].Image.Kubernetes, "v1.34.3")
}

func TestAWorkerInItsTurnTakesNoImageBeforeTheMasters(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.edit(upgrade)
	c.run("drain-node w1")
	c.commit(c.s.Advance("w1", Drained))
	c.decide()
	c.edit(func(s *Spec) {
		s.Image = Image{Reference: "newer", Digest: "sha256:3", Core: "3", Kubernetes: "v1.36.0"}
	})
	c.run("m1")
	want(t, "its version while the master changes", c.s.Plans["w1"].Image.Kubernetes, "v1.35.0")
	c.run()
	want(t, "its version at the end", c.s.Plans["w1"].Image.Kubernetes, "v1.36.0")
}

func TestAMasterThatDiesWhileItIsDemotedCanBeRemoved(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.edit(func(s *Spec) { s.Hosts[2].Fate = Demoted })
	c.run("remove-raft-member m3")
	delete(c.o.Reports, "m3")
	c.edit(func(s *Spec) { s.Hosts[2].Fate = Removed })
	want(t, "what happens", c.run(), "remove-raft-member m3, delete-node m3")
}

func TestALearnerForgetsAMemberThatLeaves(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	hosts := c.s.Spec.Hosts
	c.commit(Change{SetSeat: &SetSeat{HostID: "m3", Seat: Seat{Status: SeatLearner, InitialCluster: InitialCluster(hosts)}}})
	c.commit(c.s.Advance("m2", Detached))
	want(t, "its list", c.s.Seats["m3"].InitialCluster, InitialCluster([]Host{hosts[0], hosts[2]}))
}

func TestTheLeaderLeavesInOrder(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	c.edit(func(s *Spec) { s.Hosts[0].Fate = Removed })
	want(t, "the departure", c.run(), "hand-over m2, drain-node m1, detach-etcd-member m1, remove-raft-member m1, delete-node m1")
	proxy, _ := c.s.Plans["w1"].Step(ServeAPIProxy)
	want(t, "the hosts and the API servers", fmt.Sprint(len(c.s.Spec.Hosts), proxy.APIProxy.Masters), "3 [192.0.2.2 192.0.2.3]")
}

func TestASoundMasterStaysWhileAnotherIsDown(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	delete(c.o.Reports, "m2")
	c.edit(func(s *Spec) { s.Hosts[2].Fate = Demoted })
	want(t, "what happens", c.run(), "")
	c.edit(func(s *Spec) { s.Hosts[1].Fate = Removed })
	c.o.Nodes["m2"] = Node{}
	want(t, "with the dead one removed", c.run(), "cordon-node m2, detach-etcd-member m2, remove-raft-member m2, drain-node m3, delete-node m2, detach-etcd-member m3, remove-raft-member m3")
}

func TestAMasterThatHasStoppedLeavesBeforeALaterOneJoins(t *testing.T) {
	for masters, twoCopiesStay := range map[int]bool{3: false, 5: true} {
		c := installed(t, testSpec(masters, 0))
		c.edit(func(s *Spec) { s.Hosts[1].Fate = Removed })
		stop := c.s.Advance("m2", Detaching)
		stop.SetTurn.Turn.Sound = true
		c.commit(stop)
		c.commit(Change{SetSeat: &SetSeat{HostID: "m3", Seat: c.s.Seats["m3"].Vacated()}})
		c.decide()
		for _, h := range c.s.Spec.Hosts {
			c.converge(h.ID)
		}
		detaches := slices.ContainsFunc(c.decide(), func(task Task) bool { return task.Kind == DetachEtcdMember })
		want(t, fmt.Sprint("whether it leaves ", masters, " masters"), detaches, twoCopiesStay)
	}
}

func TestAnUpgradeWaitsForTheChangeUnderWay(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.commit(c.s.Advance("m2", Changing))
	c.edit(upgrade)
	c.hear("m2", Report{Stamp: c.s.Plans["m2"].Stamp, AppliedGeneration: 1})
	c.decide()
	want(t, "its turn meanwhile", c.s.Turns["m2"].Stage, Changing)
	c.converge("m2")
	c.decide()
	want(t, "its turn afterwards", c.s.Turns["m2"].Stage, Draining)
}

func TestAutomaticTurnsKeepToTheWindow(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	spec := c.s.Spec
	upgrade(&spec)
	c.commit(Change{SetSpec: &SetSpec{Spec: spec, Seen: c.s.Stamp.Generation, Automatic: true}})
	c.o.WindowClosed = true
	want(t, "outside the window", c.run(), "back-up")
	want(t, "ready", c.s.Outlook().Summarize(c.o).Ready, true)
	c.o.WindowClosed = false
	want(t, "inside it", c.run(), "drain-node m1, m1")
}

func TestWindow(t *testing.T) {
	w := Window{Days: []time.Weekday{time.Saturday}, Start: 23 * 60, Duration: 4 * time.Hour}
	for at, open := range map[string]bool{"Sat 22:59": false, "Sat 23:00": true, "Sun 02:59": true, "Sun 03:00": false, "Sun 23:30": false} {
		now, _ := time.Parse("2006-01-02 15:04", strings.NewReplacer("Sat", "2030-01-05", "Sun", "2030-01-06").Replace(at))
		want(t, "open at "+at, w.Open(now), open)
	}
}

func TestNewestPatch(t *testing.T) {
	tags := []string{"v1.34.9", "v1.34.10", "v1.34.11-rc.1", "v1.35.0", "latest", "1.34.12", "v1.34.4-acme"}
	for running, newest := range map[string]string{"v1.34.3": "v1.34.10", "v1.34.10": "", "v1.34.1-acme": "v1.34.4-acme", "latest": ""} {
		got, _ := NewestPatch(running, tags)
		want(t, "the release after "+running, got, newest)
	}
}

func TestAddonsGoInOrderAndTheirObjectsLast(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	next := func() string {
		task := c.decide()[0]
		c.finish(task)
		return task.String()
	}
	c.edit(func(s *Spec) { s.Manifests = []Manifest{{Source: "a", Text: "1"}, {Source: "b", Text: "2"}} })
	want(t, "the tasks", fmt.Sprint([]string{next(), next(), next(), next()}), "[apply-addon manifest a await-addon manifest a apply-addon manifest b await-addon manifest b]")
	c.edit(func(s *Spec) { s.Manifests = []Manifest{{Source: "b", Text: "3"}} })
	want(t, "the tasks", fmt.Sprint([]string{next(), next(), next()}), "[apply-addon manifest b await-addon manifest b delete-orphans]")
}

func TestAddonsWaitForTheLeadersNewAgent(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *Spec) { s.Agents = map[string]string{"": "new"} })
	c.run()
	before := c.s.Addons["CoreDNS"].Digest
	want(t, "the tasks of the old agent", len(c.decide()), 0)
	report := c.o.Reports["m1"].Report
	report.Agent = "new"
	c.hear("m1", report)
	c.run()
	want(t, "CoreDNS is as it was", c.s.Addons["CoreDNS"].Digest == before, false)
}

func TestARestoreStopsEveryOldMemberBeforeItFounds(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	_, err := c.s.Apply(Change{SetSpec: &SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &Restore{Snapshot: "s", KubernetesCA: "another"}}})
	want(t, "refusing another cluster's backup", err != nil, true)
	c.commit(Change{SetSpec: &SetSpec{Spec: c.s.Spec, Seen: 1, Restore: &Restore{Snapshot: "s", KubernetesCA: "CA"}}})
	want(t, "the tasks while one master runs on", c.run("m3"), "")
	_, founds := c.s.Plans["m1"].Step(FoundEtcd)
	want(t, "founding", founds, false)
	c.converge("m3")
	c.decide()
	step, _ := c.s.Plans["m1"].Step(FoundEtcd)
	want(t, "its input", fmt.Sprint(step.Etcd.Restored, step.Etcd.Incarnation), "{s 2} 1")
}
