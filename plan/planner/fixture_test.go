package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// testSpec has the masters m1… and the workers w1…, whose agent IDs are their names.
func testSpec(masters, workers int) plan.Spec {
	s := plan.Spec{
		Name:  "test",
		Image: plan.Image{Reference: "kubernetes:v1.34.3", Digest: "sha256:1", Core: "1", Kubernetes: "v1.34.3"},
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"),
			SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"),
			Plugin:  plan.PluginFlannel,
		},
	}
	for i := range masters + workers {
		h := plan.Host{ID: fmt.Sprint("m", i+1), Role: plan.Master, IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		if i >= masters {
			h.ID, h.Role = fmt.Sprint("w", i-masters+1), plan.Worker
		}
		h.NodeName, h.Address = h.ID, h.IP.String()
		s.Hosts = append(s.Hosts, h)
	}
	return s
}

// scene is a state, and what its leader m1 observes.
type scene struct {
	*testing.T
	s fsm.State
	o Observed
}

func bootstrapped(t *testing.T, spec plan.Spec) *scene {
	c := &scene{T: t, o: Observed{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Leader: "m1", DNS: true,
		Reports: map[string]ReceivedReport{}, Raft: map[string]bool{}, Nodes: map[string]Node{},
	}}
	for _, h := range spec.Masters() {
		c.o.Raft[h.ID] = true
	}
	c.commit(fsm.Bootstrap("cluster"))
	c.commit(fsm.SetSpec{Spec: spec})
	return c
}

// installed leaves out the hosts named late, which are never heard from.
func installed(t *testing.T, spec plan.Spec, late ...string) *scene {
	c := bootstrapped(t, spec)
	c.commit(fsm.OpenPKI{KubernetesCA: "CA"})
	ids := map[string]uint64{}
	for i, h := range spec.Masters() {
		ids[h.ID] = uint64(i + 1)
	}
	c.commit(fsm.RecordEtcd{ClusterID: 7, MemberIDs: ids})
	for range 6 {
		for _, task := range c.decide() {
			c.finish(task)
		}
		for _, h := range spec.Hosts {
			if !slices.Contains(late, h.ID) {
				c.converge(h.ID)
				c.o.Nodes[h.NodeName] = Node{Ready: true, LabelsAndTaints: labelsAndTaints(spec, h)}
			}
		}
	}
	return c
}

func (c *scene) commit(change fsm.Change) {
	c.Helper()
	var err error
	if c.s, err = c.s.Apply(change); err != nil {
		c.Fatal(err)
	}
}

// finish stands in for a task that works.
func (c *scene) finish(task Task) {
	node := c.o.Nodes[task.Host.NodeName]
	switch task.Kind {
	case plan.ApplyAddon, plan.AwaitAddon:
		c.commit(
			c.s.RecordAddon(
				task.Addon.Name,
				fsm.AddonRecord{
					Objects: []plan.Object{{Kind: "Of", Name: task.Addon.Name}},
					Digest:  task.Addon.Digest,
					Ready:   task.Kind == plan.AwaitAddon,
				},
			),
		)
	case plan.DrainNode, plan.CordonNode, plan.UncordonNode:
		node.Cordoned = task.Kind != plan.UncordonNode
		c.o.Nodes[task.Host.NodeName] = node
		if task.Kind == plan.DrainNode {
			c.commit(c.s.Advance(task.Host.ID, fsm.Drained))
		}
	case plan.LabelNode:
		c.commit(fsm.SetLabels{HostID: task.Host.ID, LabelsAndTaints: task.LabelsAndTaints})
	case plan.DetachEtcdMember:
		c.commit(c.s.Advance(task.Host.ID, fsm.Detached))
	case plan.RemoveRaftMember:
		delete(c.o.Raft, task.Host.ID)
	case plan.HandOver:
		c.o.Leader = task.Host.ID
	case plan.DeleteNode:
		delete(c.o.Nodes, task.Host.NodeName)
	case plan.DeleteDroppedNodes:
		for _, name := range c.s.RemovedNodes() {
			delete(c.o.Nodes, name)
		}
	case plan.DeleteOrphans:
		c.commit(fsm.DropOrphans(c.s.Unwanted()))
	}
	if task.Digest != "" {
		c.commit(fsm.FinishTask{Kind: task.Kind, Digest: task.Digest})
	}
}

func (c *scene) edit(change func(*plan.Spec)) {
	spec := c.s.Spec
	spec.Hosts = slices.Clone(spec.Hosts)
	change(&spec)
	c.commit(fsm.SetSpec{Spec: spec, Seen: c.s.Stamp.Generation})
}

// decide commits changes until there are none, and returns the tasks.
func (c *scene) decide() []Task {
	for range 50 {
		c.o.NotReadySince = TrackNotReady(c.s, c.o)
		d := NewDesired(c.s).Decide(c.o)
		if len(d.Changes) == 0 {
			return d.Tasks
		}
		for _, change := range d.Changes {
			c.commit(change)
		}
	}
	c.Fatal("the planner does not come to rest")
	return nil
}

func (c *scene) converge(ids ...string) {
	for _, id := range ids {
		p := c.s.Plans[id]
		r := plan.Report{Stamp: p.Stamp, Converged: true, Staged: p.NextImage, AppliedGeneration: p.Stamp.Generation}
		for _, step := range p.Steps {
			r.Done = append(r.Done, step.Kind)
		}
		c.hear(id, r)
	}
}

func (c *scene) hear(id string, r plan.Report) {
	c.o.Reports[id] = ReceivedReport{Report: r, At: c.o.Now}
}

func (c *scene) loseEtcdData(id string) {
	c.hear(id, plan.Report{Stamp: c.s.Plans[id].Stamp, EtcdLost: true})
}

// wait lets time pass while every host that was heard converges.
func (c *scene) wait(d time.Duration) {
	c.decide()
	c.o.Now = c.o.Now.Add(d)
	for id := range c.o.Reports {
		c.converge(id)
	}
	c.decide()
}

func (c *scene) hostError(id string) string {
	h, _ := c.s.Spec.Host(id)
	c.converge(id)
	return newView(NewDesired(c.s), c.o).hostStatus(h, false).Error
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s is %v, want %v", what, got, wanted)
	}
}

// run lets tasks work and hosts that are heard converge, but for the tasks and hosts named as stuck.
// It lists the tasks, and the sets of hosts that change together.
func (c *scene) run(stuck ...string) string {
	var story []string
	for range 100 {
		tasks := slices.DeleteFunc(c.decide(), func(t Task) bool { return slices.Contains(stuck, t.String()) || t.Kind == plan.LabelNode })
		var changing []string
		for _, h := range c.s.Spec.Hosts {
			if c.o.reports(h.ID) && !c.o.converged(c.s.Plans[h.ID]) && !slices.Contains(stuck, h.ID) {
				c.converge(h.ID)
				if c.s.Slots[h.ID].Stage == fsm.Changing {
					changing = append(changing, h.ID)
				}
				if _, leaves := c.s.Plans[h.ID].Step(plan.Leave); leaves {
					delete(c.o.Reports, h.ID)
				}
			}
		}
		if len(changing) > 0 {
			story = append(story, strings.Join(changing, "+"))
		}
		for _, task := range tasks {
			c.finish(task)
			if !strings.HasSuffix(string(task.Kind), "-addon") &&
				!slices.Contains([]plan.TaskKind{plan.PublishConfig, plan.UncordonNode, plan.DeleteDroppedNodes}, task.Kind) {
				story = append(story, task.String())
			}
		}
	}
	return strings.Join(story, ", ")
}
