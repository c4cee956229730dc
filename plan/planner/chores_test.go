package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// choreScene has hosts that reboot when they are told to.
type choreScene struct {
	*scene
	boots map[string]int
	// flagged hosts require a reboot, and stubborn ones do after it too. Hosts that are off do nothing.
	flagged, stubborn, off map[string]bool
	story                  []string
}

func withChores(t *testing.T, masters, workers int, edit func(*plan.Spec)) *choreScene {
	spec := testSpec(masters, workers)
	if edit != nil {
		edit(&spec)
	}
	c := &choreScene{
		scene: installed(t, spec), boots: map[string]int{}, flagged: map[string]bool{}, stubborn: map[string]bool{}, off: map[string]bool{},
	}
	c.run()
	c.play()
	return c
}

func (c *choreScene) ask(chore plan.Chore, ids ...string) {
	chore.ID, chore.Hosts = fmt.Sprint("c", c.s.Stamp.Generation), ids
	c.edit(func(s *plan.Spec) { s.Chore = chore })
}

func (c *choreScene) setMaintenance(id string, on bool) {
	c.edit(func(s *plan.Spec) {
		s.Hosts[slices.IndexFunc(s.Hosts, func(h plan.Host) bool { return h.ID == id })].Maintenance = on
	})
}

func (c *choreScene) report(id string, edit func(*plan.Report)) {
	c.converge(id)
	r := c.o.Reports[id].Report
	r.Boot, r.Paused = plan.BootReport{ID: fmt.Sprint("boot", c.boots[id]), RebootRequired: c.flagged[id]}, c.s.Plans[id].Paused
	edit(&r)
	c.hear(id, r)
}

func (c *choreScene) obey(id string) {
	held := c.s.Plans[id]
	if order, planned := plan.InputOf[plan.RebootInput](held, plan.Reboot); planned && order.Boot == fmt.Sprint("boot", c.boots[id]) {
		c.boots[id]++
		c.flagged[id], c.story = c.stubborn[id], append(c.story, "reboot "+id)
	}
	if order, planned := plan.InputOf[plan.ComponentInput](held, plan.RestartComponent); planned && !c.o.converged(held) {
		c.story = append(c.story, "restart "+order.Component+" "+id)
	}
	c.report(id, func(*plan.Report) {})
}

// play lets the tasks work and the hosts obey, but for those that are busy, and tells what they have done.
func (c *choreScene) play(busy ...string) string {
	c.story = nil
	for range 40 {
		for _, h := range c.s.Spec.Hosts {
			if !c.off[h.ID] && !slices.Contains(busy, h.ID) {
				c.obey(h.ID)
			}
		}
		for _, task := range c.decide() {
			if task.Kind == plan.DrainNode || task.Kind == plan.HandOver {
				c.story = append(c.story, task.String())
			}
			c.finish(task)
		}
	}
	return strings.Join(c.story, ", ")
}

// playUntilOrdered leaves a host with its order in its plan.
func (c *choreScene) playUntilOrdered(id string) {
	for range 40 {
		for _, task := range c.decide() {
			c.finish(task)
		}
		if hasOrder(c.s.Plans[id]) {
			return
		}
		for _, h := range c.s.Spec.Hosts {
			c.obey(h.ID)
		}
	}
	c.Fatal(id, "gets no order")
}

func (c *choreScene) switchOff(id string, since time.Duration) {
	c.off[id] = true
	c.o.Nodes[id] = Node{Cordoned: c.o.Nodes[id].Cordoned, LabelsAndTaints: c.o.Nodes[id].LabelsAndTaints}
	c.o.Now = c.o.Now.Add(since)
}

func (c *choreScene) switchOn(id string) {
	node := c.o.Nodes[id]
	node.Ready = true
	c.off[id], c.o.Nodes[id] = false, node
}

func (c *choreScene) status() plan.Status { return NewDesired(c.s).Summarize(c.o) }

func (c *choreScene) wantHalted(words string) {
	c.Helper()
	if ops := c.status().Operations; len(ops) == 0 || !strings.Contains(ops[0].Halted, words) {
		c.Errorf("the operations are %+v, want one halted with %q", ops, words)
	}
}

func (c *choreScene) wantAtRest() {
	c.Helper()
	if status := c.status(); !status.Ready || len(status.Operations)+len(c.s.Slots) > 0 {
		c.Errorf("%s; the operations are %+v, and the slots %v", oneLine(status), status.Operations, c.s.Slots)
	}
}

func TestARebootTakesTheMastersInTurnAndThenTheWorkers(t *testing.T) {
	c := withChores(t, 3, 2, nil)
	c.ask(plan.Chore{Run: "patch"}, "m1", "m2", "m3", "w1", "w2")
	want(t, "the story", c.play(), "drain-node m2, reboot m2, drain-node m3, reboot m3, drain-node m1, hand-over m2, reboot m1, "+
		"drain-node w1, reboot w1, drain-node w2, reboot w2")
	c.wantAtRest()
	c.edit(func(s *plan.Spec) { s.Hosts[4].ID, s.Hosts[4].Replaces = "new", "w2" })
	want(t, "the story of a host that comes later", c.play(), "")
}

func TestARestartDrainsNothingAndSkipsHostsWithoutTheComponent(t *testing.T) {
	c := withChores(t, 3, 1, nil)
	c.ask(plan.Chore{Restart: plan.EtcdPod}, "m1", "m2", "m3", "w1")
	want(t, "the story", c.play(), "restart etcd m2, restart etcd m3, restart etcd m1")
	c.wantAtRest()
}

func TestASlotNeedsANewBootAndAReadyNode(t *testing.T) {
	c := withChores(t, 1, 2, nil)
	c.ask(plan.Chore{}, "w1", "w2")
	c.playUntilOrdered("w1")
	c.report("w1", func(*plan.Report) {})
	want(t, "the story in the same boot", c.play("w1"), "")
	c.o.Nodes["w1"] = Node{Cordoned: true}
	want(t, "the story without a Ready Node", c.play(), "reboot w1")
	c.switchOn("w1")
	want(t, "the story with both", c.play(), "drain-node w2, reboot w2")
}

func TestAHostThatStaysAwayHaltsTheRebootWhateverTheBudget(t *testing.T) {
	c := withChores(t, 1, 3, nil)
	c.ask(plan.Chore{}, "w1", "w2", "w3")
	c.playUntilOrdered("w1")
	c.switchOff("w1", time.Minute)
	c.play()
	host := c.status().Hosts[1]
	want(t, "what it does", host.Activity+host.Error+c.status().Operations[0].Halted, "rebooting")
	want(t, "a cloud replaces it", newView(NewDesired(c.s), c.o).admit(replaceDeadWorker, c.s.Spec.Hosts[1]), false)
	c.switchOff("w1", rebootTimeout)
	c.edit(func(s *plan.Spec) { s.Upgrade.MaxUnavailableWorker = "3" })
	want(t, "the story", c.play(), "")
	c.wantHalted("192.0.2.2: its agent has not reported for 10m")
	want(t, "a cloud replaces it now", newView(NewDesired(c.s), c.o).admit(replaceDeadWorker, c.s.Spec.Hosts[1]), true)

	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.play()
	want(t, "the reboots once it is removed", c.boots["w2"]+c.boots["w3"], 2)
}

func TestCancelWaitsForAHostThatIsGoingDown(t *testing.T) {
	c := withChores(t, 3, 0, nil)
	c.ask(plan.Chore{}, "m2", "m3")
	c.playUntilOrdered("m2")
	c.edit(func(s *plan.Spec) { s.Chore = plan.Chore{} })
	c.decide()
	want(t, "it has its order", hasOrder(c.s.Plans["m2"]), false)
	c.report("m2", func(r *plan.Report) { r.Boot.Busy = true })
	c.play("m2")
	want(t, "its slot", c.s.Slots["m2"].Stage, fsm.Changing)
	want(t, "the story", c.play(), "")
	c.wantAtRest()
}

func TestAnOrderThatGivesWayAndComesBackRebootsOnce(t *testing.T) {
	c := withChores(t, 3, 0, nil)
	c.ask(plan.Chore{}, "m2")
	c.playUntilOrdered("m2")
	c.hear("m3", plan.Report{Stamp: c.s.Plans["m3"].Stamp, Failure: &plan.Failure{Step: string(plan.AwaitAPI)}})
	c.decide()
	// It had taken the order before the leader withdrew it.
	c.boots["m2"]++
	c.play("m3")
	want(t, "the slots while another master needs its repair", len(c.s.Slots), 0)
	c.wantHalted("the other masters to serve")
	want(t, "the story", c.play(), "drain-node m2")
	c.wantAtRest()
}

func TestRestoreAndRecoverCallAChoreOff(t *testing.T) {
	c := withChores(t, 3, 1, nil)
	c.ask(plan.Chore{}, "m1", "w1")
	recovered, err := c.s.Recovered("m1", nil)
	want(t, "the error", err, nil)
	rebuilt, restore := c.s.Rebuilt(), c.s.Propose(c.s.Spec)
	restore.Restore = new(c.s.RestoreFrom("sha256:snapshot"))
	c.commit(restore)
	want(t, "the chores", recovered.Spec.Chore.ID+rebuilt.Spec.Chore.ID+c.s.Spec.Chore.ID, "")
}

func TestARebootStartsNoUpgradeAndRetriesNoFailedSettings(t *testing.T) {
	c := withChores(t, 1, 1, nil)
	upgraded := c.s.Spec
	upgraded.Image.Digest, upgraded.Image.Core = "sha256:2", "2"
	c.commit(fsm.SetSpec{Spec: upgraded, Seen: c.s.Stamp.Generation, Automatic: true})
	c.o.WindowClosed = true
	upgraded.Chore = plan.Chore{ID: "c", Hosts: []string{"w1"}}
	c.commit(c.s.Propose(upgraded))
	want(t, "the story", c.play(), "drain-node w1, reboot w1")
	want(t, "the cores", c.s.Plans["m1"].Image.Core+c.s.Plans["w1"].Image.Core, "11")

	c.commit(fsm.RollBack{HostID: "w1", Seen: c.s.Stamp.Generation})
	c.ask(plan.Chore{}, "m1")
	want(t, "the story after a rollback", c.play(), "")
	c.wantHalted("settings that work")
}

func whenRequired(s *plan.Spec) { s.Reboot.WhenRequired = true }

func TestRequiredRebootsKeepToTheWindowAndToACancel(t *testing.T) {
	c := withChores(t, 1, 2, whenRequired)
	c.flagged["w2"], c.o.WindowClosed = true, true
	want(t, "the story outside the window", c.play(), "")
	want(t, "ready", c.status().Ready, true)
	want(t, "the detail", c.status().Operations[0].Detail, "required by the system, waiting for the maintenance window")

	c.o.WindowClosed = false
	c.decide()
	want(t, "its slot", c.s.Slots["w2"].Stage, fsm.Draining)
	c.o.WindowClosed = true
	want(t, "the story of a drain that outlasts the window", c.play(), "")

	c.o.WindowClosed = false
	c.edit(func(s *plan.Spec) { s.RebootsPutOff = c.o.Now.Add(time.Hour).Unix() })
	want(t, "the story after a cancel", c.play(), "")
	c.o.Now = c.o.Now.Add(time.Hour)
	want(t, "the story", c.play(), "drain-node w2, reboot w2")
	c.wantAtRest()
}

func TestAFlagThatStaysHaltsRequiredReboots(t *testing.T) {
	c := withChores(t, 1, 2, whenRequired)
	c.flagged["w1"], c.flagged["w2"], c.stubborn["w1"] = true, true, true
	want(t, "the story", c.play(), "drain-node w1, reboot w1")
	c.wantHalted("192.0.2.2 still required a reboot")
	c.flagged["m1"] = true
	want(t, "the story of a master, which no worker holds up", c.play(), "drain-node m1, reboot m1")
	c.commit(fsm.SetPaused(false))
	want(t, "the story after resume", c.play(), "drain-node w1, reboot w1")
	c.flagged["w1"] = false
	want(t, "the story once it is gone", c.play(), "drain-node w2, reboot w2")
	c.wantAtRest()
}

func TestARequiredRebootDoesNotReviveAnOldRequest(t *testing.T) {
	c := withChores(t, 1, 1, whenRequired)
	c.ask(plan.Chore{}, "w1")
	c.play()
	c.flagged["w1"] = true
	c.play()
	want(t, "its reboots", c.boots["w1"], 2)
}

func TestAHostInMaintenanceIsNoFaultAndCountsAgainstTheBudget(t *testing.T) {
	c := withChores(t, 1, 2, nil)
	c.setMaintenance("w1", true)
	want(t, "the story", c.play(), "drain-node w1")
	want(t, "its plan is paused", c.s.Plans["w1"].Paused, true)
	c.switchOff("w1", 24*time.Hour)
	c.play()
	status, r, held := c.status(), newView(NewDesired(c.s), c.o), c.s.Spec.Hosts[1]
	want(t, "the status", oneLine(status), `ready: true; waiting for ""; w1: in maintenance`)
	want(t, "done", status.Hosts[1].Done, true)
	want(t, "it is touched", r.admit(replaceDeadWorker, held) || r.admit(restartServices, held) || r.admit(removeIdleWorker, held), false)

	second := c.s.Spec
	second.Hosts = slices.Clone(second.Hosts)
	second.Hosts[2].Maintenance = true
	refusal := fmt.Sprint(NewDesired(c.s).MayBeginMaintenance(c.o, second))
	want(t, refusal+" names the budget", strings.Contains(refusal, "maxUnavailableWorker"), true)

	c.edit(func(s *plan.Spec) { s.Kubernetes.Kubelet.Args = map[string]string{"v": "2"} })
	c.play()
	waits := c.status().Hosts[2].Error
	want(t, waits+" names the maintenance", strings.Contains(waits, "the maintenance of 192.0.2.2"), true)

	c.switchOn("w1")
	c.setMaintenance("w1", false)
	c.play()
	c.wantAtRest()
}

func TestAMasterInMaintenanceCountsAgainstTheQuorum(t *testing.T) {
	c := withChores(t, 3, 1, nil)
	with := func(ids ...string) plan.Spec {
		spec := c.s.Spec
		spec.Hosts = slices.Clone(spec.Hosts)
		for i, h := range spec.Hosts {
			spec.Hosts[i].Maintenance = slices.Contains(ids, h.ID)
		}
		return spec
	}
	_, err := ReviewSpec(c.s.Spec, with("m1", "m2"), nil)
	want(t, "two of three are refused", strings.Contains(fmt.Sprint(err), "etcd would lose its majority"), true)
	c.switchOff("m3", time.Minute)
	c.play()
	want(t, "one beside a dead one is refused", NewDesired(c.s).MayBeginMaintenance(c.o, with("m1")) != nil, true)
	want(t, "the error for the dead one", NewDesired(c.s).MayBeginMaintenance(c.o, with("m3")), nil)
	c.switchOn("m3")

	c.setMaintenance("m1", true)
	want(t, "the story", c.play(), "drain-node m1, hand-over m2")
	c.ask(plan.Chore{}, "w1")
	want(t, "the story of a worker", c.play(), "drain-node w1, reboot w1")
	c.ask(plan.Chore{}, "m2")
	want(t, "the story of another master", c.play(), "")
	c.wantHalted("the maintenance of 192.0.2.1")
	c.o.Etcd.Error = "no leader"
	want(t, "ready while etcd takes no writes", c.status().Ready, false)
}

func TestAHostInMaintenanceCanBeRemoved(t *testing.T) {
	c := withChores(t, 1, 2, nil)
	c.setMaintenance("w1", true)
	c.play()
	c.switchOff("w1", time.Minute)
	c.edit(func(s *plan.Spec) { s.Hosts[1].Removal = plan.Removed })
	c.play()
	want(t, "the hosts", len(c.s.Spec.Hosts), 2)
	c.wantAtRest()
}

func TestTheReviewNeverShowsACommand(t *testing.T) {
	next := testSpec(1, 0)
	next.Chore = plan.Chore{ID: "c", Run: "login --password secret", Hosts: []string{"m1"}}
	review, _ := ReviewSpec(testSpec(1, 0), next, nil)
	want(t, "the review", strings.Join(review.Lines(), "\n"), "cluster: run a command on 192.0.2.1, and reboot each")
}

func TestTheOperatorsShutdownSettingsWin(t *testing.T) {
	own := func(name, value string) func(*plan.Spec) {
		return func(s *plan.Spec) { s.Kubernetes.Kubeadm.Kubelet = plan.Fields{name: []byte(value)} }
	}
	const byPriority = `[{"priority":0,"shutdownGracePeriodSeconds":40},{"priority":9,"shutdownGracePeriodSeconds":5}]`
	for name, c := range map[string]struct {
		edit    func(*plan.Spec)
		seconds int64
	}{
		"by default":          {func(*plan.Spec) {}, 30},
		"beside other fields": {own("maxPods", "50"), 30},
		"of an older cluster": {func(s *plan.Spec) { s.GracefulShutdown = false }, 0},
		"before 1.21":         {func(s *plan.Spec) { s.Image.Kubernetes = "v1.20.3" }, 0},
		"a shorter period":    {own("shutdownGracePeriod", `"5s"`), 5},
		"turned off":          {own("shutdownGracePeriod", `"0s"`), 0},
		"by priority":         {own("shutdownGracePeriodByPodPriority", byPriority), 45},
		"a gate in the file":  {own("featureGates", `{"GracefulNodeShutdown":false}`), 0},
		"another gate":        {own("featureGates", `{"WindowsGracefulNodeShutdown":false}`), 30},
		"a gate as a flag": {func(s *plan.Spec) {
			s.Kubernetes.Kubelet.Args = map[string]string{"feature-gates": "A=true,GracefulNodeShutdown=false"}
		}, 0},
	} {
		spec := testSpec(1, 0)
		spec.GracefulShutdown = true
		c.edit(&spec)
		p := installedPlan(spec, spec.Hosts[0])
		seconds, _ := plan.InputOf[int64](p, plan.DelayShutdown)
		kubelet, _ := plan.InputOf[plan.KubeletInput](p, plan.StartKubelet)
		want(t, "the delay "+name, seconds, c.seconds)
		want(t, "ours are set "+name, strings.Contains(kubelet.Config, "shutdownGracePeriodCriticalPods: 10s"), c.seconds == 30)
	}
}

func TestAFlagThatComesBackSoonHaltsRequiredReboots(t *testing.T) {
	c := withChores(t, 1, 1, whenRequired)
	flagAfter := func(d time.Duration) string {
		c.o.Now, c.flagged["w1"] = c.o.Now.Add(d), true
		return c.play()
	}
	want(t, "the story", flagAfter(0), "drain-node w1, reboot w1")
	want(t, "the story of a flag that a job sets after each boot", flagAfter(time.Minute), "")
	c.wantHalted("still required a reboot")
	c.commit(fsm.SetPaused(false))
	want(t, "the story after resume", c.play(), "drain-node w1, reboot w1")
	want(t, "the story of the next day's flag", flagAfter(24*time.Hour), "drain-node w1, reboot w1")
}

// A lone master could never be held out, and the cluster would wait for that for ever.
func TestRecoverEndsTheMaintenanceOfMasters(t *testing.T) {
	c := withChores(t, 3, 1, nil)
	c.setMaintenance("m1", true)
	c.setMaintenance("w1", true)
	c.play()
	recovered, err := c.s.Recovered("m1", nil)
	want(t, "the error", err, nil)
	want(t, "the conflicts", len(maintenanceConflicts(recovered.Spec)), 0)
	want(t, "the worker is in maintenance", recovered.Spec.Hosts[1].Maintenance, true)
}

func TestWorkersAreUpgradedBesideAnUpgradedMasterInMaintenance(t *testing.T) {
	c := withChores(t, 3, 1, nil)
	c.edit(func(s *plan.Spec) { s.Image.Digest, s.Image.Core = "sha256:2", "2" })
	stageAndPlay := func(ids ...string) {
		for range 40 {
			for _, id := range ids {
				c.report(id, func(r *plan.Report) { r.Staged = "sha256:2" })
			}
			for _, task := range c.decide() {
				c.finish(task)
			}
		}
	}
	stageAndPlay("m1", "m2", "m3")
	c.setMaintenance("m3", true)
	stageAndPlay("m1", "m2", "m3", "w1")
	want(t, "the master's slot", c.s.Slots["m3"].Stage, fsm.Held)
	want(t, "the worker's core", c.s.Plans["w1"].Image.Core, "2")
	want(t, "the addons' core", c.s.AddonImage.Core, "2")
}

func TestAHostInMaintenanceIsNoRolloutToWaitFor(t *testing.T) {
	c := withChores(t, 3, 1, func(s *plan.Spec) { *s = checkingSpec(3, 1) })
	c.setMaintenance("m3", true)
	c.play()
	want(t, "a deleted pod is put back", MayMend(c.s, plan.Drift{Object: plan.Object{Kind: "Pod", Name: "p"}, Deleted: true}), true)
	unchecked := c.s
	unchecked.Checks = fsm.Checks{}
	r := newView(NewDesired(unchecked), c.o)
	r.pending = nil
	want(t, "checks that are due begin", r.checksChange() != nil, true)

	c.revoke("ann-aaaaaaaaaaaa")
	c.decide()
	awaited := strings.Join(NewDesired(c.s).AwaitedRevocations(c.o), "; ")
	want(t, awaited+" names the maintenance", strings.Contains(awaited, "192.0.2.3: it is in maintenance"), true)
}
