package planner

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func (c *scene) beginRotation(keys ...plan.Key) {
	change := fsm.BeginRotation{Seen: c.s.Stamp.Generation, Current: plan.Trusted{}, New: map[plan.Key]string{}}
	for _, key := range keys {
		change.Current[key], change.New[key] = []string{"CA"}, "new"
	}
	c.commit(change)
}

// rotate runs until nothing moves. It lists the hosts in the order of their slots, and each stage as it begins.
// edit, if given, changes each report.
func (c *scene) rotate(edit func(id string, report *plan.Report)) string {
	var story []string
	for range 60 {
		for _, task := range c.decide() {
			switch task.Kind {
			case plan.AwaitCABundle:
				c.commit(fsm.PublishCAs{Seen: c.s.Stamp.Generation, At: c.o.Now})
			case plan.RestartAddonPods:
				c.commit(fsm.FinishTask{Kind: task.Kind, Digest: AddonPodsDigest(c.s)})
				story = append(story, "addons")
			case plan.AdvanceRotation:
				c.commit(fsm.AdvanceRotation{Seen: c.s.Stamp.Generation, At: c.o.Now})
				story = append(story, "["+string(c.s.Keys.Rotation.Stage)+"]")
			case plan.BackUpForRotation:
				c.finish(task)
				story = append(story, "backup")
			default:
				c.finish(task)
			}
		}
		for _, h := range c.s.Spec.Hosts {
			if !c.o.reports(h.ID) {
				continue
			}
			if c.s.Slots[h.ID].Stage == fsm.Changing && !c.o.converged(c.s.Plans[h.ID]) {
				story = append(story, h.ID)
			}
			c.converge(h.ID)
			report, trust := c.o.report(h.ID), c.s.Keys.Trust
			report.CheckpointGeneration = c.s.Stamp.Generation
			report.AgentKeys = plan.AgentDigest(trust.Bundle(plan.AgentCA), trust[plan.GossipKey])
			if edit != nil {
				edit(h.ID, &report)
			}
			c.hear(h.ID, report)
		}
	}
	return strings.Join(story, " ")
}

func (c *scene) switchOff(id string) {
	delete(c.o.Reports, id)
	node := c.o.Nodes[id]
	node.Ready = false
	c.o.Nodes[id], c.o.Since = node, c.o.Now.Add(-time.Hour)
}

func (c *scene) rotationDetail() string { return NewDesired(c.s).Summarize(c.o).Operations[0].Detail }

func TestEachKeyRestartsOnlyWhatReadsIt(t *testing.T) {
	for key, story := range map[plan.Key][2]string{
		plan.KubernetesCA:      {"m2 m1 w1 addons backup [issuing] m2 m1 w1 [refreshing] [issued]", "[retiring] m2 m1 w1 []"},
		plan.ServiceAccountKey: {"m2 m1 backup [issuing] m2 m1 [refreshing] m2 m1 w1 [issued]", "[retiring] m2 m1 []"},
		plan.SecretsKey:        {"m2 m1 backup [issuing] m2 m1 [refreshing] [issued]", "[retiring] m2 m1 []"},
		plan.AgentCA:           {"[issuing] [refreshing] [issued]", "[retiring] []"},
	} {
		c := installed(t, testSpec(2, 1))
		etcd := func() string {
			input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans["m1"], plan.WriteControlPlane)
			return input.Pods[plan.EtcdPod]
		}
		before := etcd()
		c.beginRotation(key)
		want(t, "the rotation of "+string(key), c.rotate(nil), story[0])
		c.commit(fsm.RetireKeys(c.s.Stamp.Generation))
		want(t, "the retirement of "+string(key), c.rotate(nil), story[1])
		want(t, "what is trusted", c.s.Keys.Trust.Bundle(key), "new")
		want(t, "etcd's digest", etcd(), before)
	}
}

func TestAHostKeepsItsCAsUntilItsSlot(t *testing.T) {
	c := installed(t, testSpec(2, 1))
	c.beginRotation(plan.KubernetesCA)
	c.decide()
	for id, bundle := range map[string]string{"m2": "CAnew", "m1": "CA", "w1": "CA"} {
		proxy, _ := plan.InputOf[plan.APIProxyInput](c.s.Plans[id], plan.ServeAPIProxy)
		input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans[id], plan.WriteControlPlane)
		want(t, "the CAs of "+id, proxy.CACert, bundle)
		want(t, "the signer's own file on "+id, strings.Contains(input.Config, plan.SignerFile), id == "m2")
	}
}

func TestARotationGoesOnWithoutAWorkerThatIsOff(t *testing.T) {
	c := installed(t, testSpec(1, 3))
	c.switchOff("w2")
	c.beginRotation(plan.KubernetesCA)
	want(t, "the story", c.rotate(nil), "m1 w1 addons w3 backup [issuing] m1 w1 w3 [refreshing] [issued]")
	if hosts := NewDesired(c.s).HostsOnOldKeys(c.o); !slices.Equal(hosts, []string{"192.0.2.3"}) {
		t.Errorf("the hosts on the old keys are %v", hosts)
	}
	c.edit(func(s *plan.Spec) { s.Kubernetes.Kubelet.Args = map[string]string{"v": "2"} })
	want(t, "the story of a setting, which keeps to the budget", c.rotate(nil), "m1")
}

func TestARotationWaitsForWhoeverItWouldCutOff(t *testing.T) {
	for name, hold := range map[string]func(*scene) func(string, *plan.Report){
		"a master that is off": func(c *scene) func(string, *plan.Report) {
			c.switchOff("m3")
			return nil
		},
		"a Node that serves without its agent": func(c *scene) func(string, *plan.Report) {
			delete(c.o.Reports, "w1")
			return nil
		},
		"a master whose checkpoint lacks the keys": func(*scene) func(string, *plan.Report) {
			return func(_ string, report *plan.Report) { report.CheckpointGeneration = 1 }
		},
		"an agent with the old keys": func(*scene) func(string, *plan.Report) {
			return func(_ string, report *plan.Report) { report.AgentKeys = "old" }
		},
	} {
		c := installed(t, testSpec(3, 1))
		c.beginRotation(plan.AgentCA)
		want(t, "the story with "+name, c.rotate(hold(c)), "")
		want(t, "that the status names "+name, strings.Contains(c.rotationDetail(), "waiting for 192.0.2."), true)
	}
}

func TestARotationIsCancelledOnlyWhileTheNewKeysHaveSignedNothing(t *testing.T) {
	c := installed(t, testSpec(3, 0))
	c.beginRotation(plan.SecretsKey)
	c.commit(fsm.CancelRotation(true))
	c.rotate(nil)
	want(t, "what is trusted", c.s.Keys.Trust.Bundle(plan.SecretsKey), "CA")
	want(t, "the stage", c.s.Keys.Rotation.Stage, "")

	c.beginRotation(plan.SecretsKey)
	for _, next := range []fsm.Change{nil, nil, nil, fsm.RetireKeys(0), nil} {
		if next == nil {
			next = fsm.AdvanceRotation{Seen: c.s.Stamp.Generation}
		} else {
			next = fsm.RetireKeys(c.s.Stamp.Generation)
		}
		c.commit(next)
		stage := c.s.Keys.Rotation.Stage
		after, err := c.s.Apply(fsm.CancelRotation(true))
		want(t, "that cancel works in "+string(stage), err == nil && after.Keys.Rotation.Stage == plan.Issued, stage == plan.Checking)
		_, err = c.s.Apply(fsm.BeginRotation{Seen: c.s.Stamp.Generation})
		want(t, "that another rotation is refused in "+string(stage), err != nil, true)
	}
}

func TestAKeyWhoseFileIsTheOperatorsIsNotRotated(t *testing.T) {
	var spec plan.Spec
	spec.Kubernetes.APIServer.Args = map[string]string{
		"encryption-provider-config": "/etc/own.yaml",
		"client-ca-file":             plan.PKIDir + "/ca.crt",
	}
	if err := MayRotate(spec, plan.AllKeys); err == nil || strings.Count(err.Error(), "cannot be rotated") != 1 {
		t.Errorf("all keys give %v", err)
	}
	want(t, "the refusal of another key", MayRotate(spec, []plan.Key{plan.KubernetesCA}), nil)
}

func TestSecretsThatAnotherEtcdHoldsKeepTheirKey(t *testing.T) {
	for overrides, refused := range map[string]bool{"/events#https://a:2379": false, "/events#https://a:2379,/secrets#https://b:2379": true} {
		var spec plan.Spec
		spec.Kubernetes.APIServer.Args = map[string]string{"etcd-servers-overrides": overrides}
		want(t, "the refusal with "+overrides, MayRotate(spec, plan.AllKeys) != nil, refused)
		want(t, "the refusal of another key", MayRotate(spec, []plan.Key{plan.EtcdCA}), nil)
	}
}
