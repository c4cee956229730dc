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

func TestAWorkerCannotRefuseToBeRemoved(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	for range 20 {
		c.o.Now = c.o.Now.Add(10 * time.Second)
		c.converge("m1", "w1")
		c.hear("w2", plan.Report{Paused: true, AppliedGeneration: 1})
		for _, task := range c.decide() {
			c.finish(task)
		}
		c.o.Nodes["w2"] = Node{Ready: true}
	}
	_, member := c.s.Spec.Host("w2")
	want(t, "being a member", member, false)
}

func TestTheNodeOfARemovedHostDoesNotComeBack(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	removed := c.s.Spec.Hosts[2]
	deletes := func() bool {
		return slices.ContainsFunc(c.decide(), func(task Task) bool { return task.Kind == plan.DeleteDroppedNodes })
	}
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	c.run()
	want(t, "deleting while it is away", deletes(), false)
	c.o.Nodes["w2"] = Node{Ready: true}
	want(t, "deleting once it has registered again", deletes(), true)

	c.edit(func(s *plan.Spec) { s.Hosts = append(s.Hosts, removed) })
	want(t, "lifting the refusal for a host of that name", deletes(), true)
	c.run()
	want(t, "deleting that host's Node", deletes(), false)
}

func TestStatusNamesNodesOfNoHost(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	c.o.Nodes["stranger"] = Node{Ready: true}
	wantText(t, "the warnings", fmt.Sprint(NewDesired(c.s).Summarize(c.o).Warnings), "may be given pods: stranger;")
}

func TestKubeletsCannotReadTheControlPlanesSettings(t *testing.T) {
	spec := testSpec(1, 0)
	secret := plan.Component{Args: map[string]string{"token": "s3cret"}, Env: []string{"TOKEN=s3cret"}}
	spec.Kubernetes = plan.Kubernetes{APIServer: secret, ControllerManager: secret, Scheduler: secret, Etcd: secret}
	s := fsm.State{Spec: spec, AddonImage: spec.Image}
	want(
		t,
		"the secrets that a master gets",
		strings.Count((cluster{s}).controlPlaneInput(spec.Hosts[0], plan.EtcdInput{}).Config, "s3cret"),
		8,
	)
	want(t, "the secrets that are uploaded", strings.Count(SharedConfig(s, spec.Hosts[0]), "s3cret"), 0)
}

func TestTheReviewNamesTheBackupsThatADemotedMasterKeeps(t *testing.T) {
	committed := testSpec(3, 0)
	committed.Backup.Dir = "/srv/backups"
	next := committed
	next.Hosts = slices.Clone(next.Hosts)
	next.Hosts[2].Removal = plan.Demoted
	review, err := ReviewSpec(committed, next, nil)
	want(t, "the error", err, nil)
	wantText(t, "the review", fmt.Sprint(review.Lines()), "leave its backups in /srv/backups")
}

func TestAWorkerCannotHoldUpAMastersRemoval(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	stale := c.o.Reports["w1"].Report
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	want(t, "while its proxy may be following", c.run("w1"), "drain-node m3")
	c.o.Now = c.o.Now.Add(3 * time.Minute)
	c.converge("m1", "m2", "m3")
	c.hear("w1", stale)
	wantText(t, "afterwards", c.run("w1"), "detach-etcd-member m3")
}
