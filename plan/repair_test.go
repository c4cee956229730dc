package plan

import (
	"strings"
	"testing"
	"time"
)

func TestRepairsClimbBackOffAndGiveUp(t *testing.T) {
	c := installed(t, testSpec(1, 3))
	c.o.Nodes["w1"] = Node{}
	c.wait(notReadyGrace - time.Second)
	want(t, "the tries within the grace", c.s.Repairs["w1"].Tries, 0)
	for try := 1; try <= maxTries; try++ {
		c.wait(time.Second)
		step, _ := c.s.Plans["w1"].Step(RestartServices)
		want(t, "the order", *step.Restart, RestartInput{Serial: uint64(try), Rung: try})
		c.wait(time.Duration(try)*settleTime - time.Second)
		want(t, "the tries while it settles", c.s.Repairs["w1"].Tries, try)
	}
	c.wait(time.Hour)
	want(t, "giving up", strings.Contains(c.hostError("w1"), "gave up after 3 restarts"), true)

	c.commit(Change{SetPaused: new(false)})
	c.decide()
	step, _ := c.s.Plans["w1"].Step(RestartServices)
	want(t, "the order after resume", *step.Restart, RestartInput{Serial: 4, Rung: 1})
	c.o.Nodes["w1"] = Node{Ready: true}
	c.decide()
	want(t, "the repair of a well Node", c.s.Repairs["w1"], Repair{Serial: 4})
}

func TestRepairsAreWithheld(t *testing.T) {
	for reason, cause := range map[string]func(*scene){
		"repairs are paused":               func(c *scene) { c.commit(Change{SetPaused: new(true)}) },
		"management.autoRepair is false":   func(c *scene) { c.edit(func(s *Spec) { s.ReportOnly = true }) },
		"3 of 6 hosts are failing at once": func(c *scene) { delete(c.o.Nodes, "w1"); delete(c.o.Nodes, "w3") },
		"another host is being repaired":   func(c *scene) { delete(c.o.Nodes, "w1") },
	} {
		c := installed(t, testSpec(1, 5))
		delete(c.o.Nodes, "w2")
		cause(c)
		c.wait(missingGrace)
		if got := c.hostError("w2"); c.s.Repairs["w2"].Tries != 0 || !strings.Contains(got, reason) {
			t.Errorf("want no repair as %q; got %+v and %q", reason, c.s.Repairs["w2"], got)
		}
	}
}

func TestATenthOfTheWorkersAreRepairedAtOnce(t *testing.T) {
	c := installed(t, testSpec(1, 20))
	for _, name := range []string{"w1", "w2", "w3"} {
		delete(c.o.Nodes, name)
	}
	c.wait(missingGrace)
	want(t, "the repairs", len(c.s.Repairs), 2)
}

func TestANodeDeletedDuringItsInstallIsRepaired(t *testing.T) {
	c := installed(t, testSpec(1, 3), "w1")
	report := Report{Stamp: c.s.Plans["w1"].Stamp, Done: []StepKind{StartKubelet}}
	for tries, failure := range []*Failure{nil, {Step: string(AwaitServiceProxy)}} {
		report.Failure = failure
		c.hear("w1", report)
		c.decide()
		c.o.Now = c.o.Now.Add(missingGrace)
		c.decide()
		want(t, "the tries", c.s.Repairs["w1"].Tries, tries)
	}
}

func TestStatusSaysWhyAStalledInstallIsNotRepaired(t *testing.T) {
	c := installed(t, testSpec(1, 2), "w1", "w2")
	c.hear("w1", Report{Done: []StepKind{StartKubelet}, Step: AwaitServiceProxy, Failure: &Failure{}})
	c.decide()
	want(t, "the error", c.s.Outlook().Summarize(c.o).Hosts[1].Error, "its Node is missing, and is not repaired: 2 of 3 hosts are failing at once")
}

func TestStatusNamesAMasterWhoseLogCannotGrow(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	report := c.o.Reports["m2"].Report
	report.LogFailure = "no space left on device"
	c.hear("m2", report)
	got := c.s.Outlook().Summarize(c.o).Hosts[1]
	want(t, "the cause in its error", strings.Contains(got.Error, report.LogFailure), true)
	want(t, "whether it is done", got.Done, true)
}

func TestALostMemberIsReplacedBesideAMasterThatLeftUnwell(t *testing.T) {
	c := installed(t, testSpec(3, 3))
	c.edit(func(s *Spec) { s.Hosts[1].Fate = Removed })
	c.commit(c.s.Advance("m2", Detaching))
	c.decide()
	want(t, "whether the one that leaves is known to be sound", c.s.Turns["m2"].Sound, false)
	c.converge("m1", "m2")
	c.hear("m3", Report{Stamp: c.s.Plans["m3"].Stamp, EtcdLost: true})
	c.decide()
	want(t, "the seat", c.s.Seats["m3"].Status, SeatLeaving)
}

func TestStatusNamesRecoverWhenQuorumIsGone(t *testing.T) {
	lose := func(c *scene, id string) { c.hear(id, Report{Stamp: c.s.Plans[id].Stamp, EtcdLost: true}) }
	for name, cause := range map[string]func(*scene){
		"before the replacement": func(*scene) {},
		"during the replacement": func(c *scene) {
			lose(c, "m2")
			c.decide()
			want(t, "the seat", c.s.Seats["m2"].Status, SeatLeaving)
		},
	} {
		c := installed(t, testSpec(3, 3))
		cause(c)
		lose(c, "m2")
		c.hear("m1", Report{Stamp: c.s.Plans["m1"].Stamp, Done: []StepKind{WriteControlPlane}})
		delete(c.o.Reports, "m3")
		c.decide()
		if got := c.s.Outlook().Summarize(c.o).Hosts[1].Error; !strings.Contains(got, "sealer-seed recover") {
			t.Errorf("%s: got %q", name, got)
		}
	}

	c := installed(t, testSpec(1, 1))
	lose(c, "m1")
	c.decide()
	want(t, "the seat of the only master", c.s.Seats["m1"].Status, SeatVoter)
}
