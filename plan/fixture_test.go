package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

// testSpec has the masters m1… and the workers w1…, whose agent IDs are their names.
func testSpec(masters, workers int) Spec {
	s := Spec{
		Name: "test", Image: Image{Reference: "kubernetes:v1.34.3", Digest: "sha256:1", Core: "1", Kubernetes: "v1.34.3"},
		Network: Network{PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"), Plugin: PluginFlannel},
	}
	for i := range masters + workers {
		h := Host{ID: fmt.Sprint("m", i+1), Role: Master, IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		if i >= masters {
			h.ID, h.Role = fmt.Sprint("w", i-masters+1), Worker
		}
		h.NodeName, h.Address = h.ID, h.IP.String()
		s.Hosts = append(s.Hosts, h)
	}
	return s
}

// scene is a state, and what its leader m1 observes.
type scene struct {
	*testing.T
	s State
	o Observed
}

func founded(t *testing.T, spec Spec) *scene {
	c := &scene{T: t, o: Observed{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Leader: "m1", DNS: true,
		Reports: map[string]Heard{}, Raft: map[string]bool{}, Nodes: map[string]Node{},
	}}
	for _, h := range spec.Masters() {
		c.o.Raft[h.ID] = true
	}
	c.commit(Change{Found: "cluster"})
	c.commit(Change{SetSpec: &SetSpec{Spec: spec}})
	return c
}

// installed leaves out the hosts named late, which are never heard from.
func installed(t *testing.T, spec Spec, late ...string) *scene {
	c := founded(t, spec)
	c.commit(Change{OpenPKI: &OpenPKI{KubernetesCA: "CA"}})
	ids := map[string]uint64{}
	for i, h := range spec.Masters() {
		ids[h.ID] = uint64(i + 1)
	}
	c.commit(Change{RecordEtcd: &RecordEtcd{ClusterID: 7, MemberIDs: ids}})
	for range 6 {
		for _, task := range c.decide() {
			c.finish(task)
		}
		for _, h := range spec.Hosts {
			if !slices.Contains(late, h.ID) {
				c.converge(h.ID)
				c.o.Nodes[h.NodeName] = Node{Ready: true, Marks: spec.marksFor(h)}
			}
		}
	}
	return c
}

func (c *scene) commit(change Change) {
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
	case ApplyAddon, AwaitAddon:
		c.commit(c.s.RecordAddon(task.Addon.Name, AddonRecord{Objects: []Object{{Kind: "Of", Name: task.Addon.Name}}, Digest: task.Addon.Digest, Ready: task.Kind == AwaitAddon}))
	case DrainNode, CordonNode, UncordonNode:
		node.Cordoned = task.Kind != UncordonNode
		if c.o.Nodes[task.Host.NodeName] = node; task.Kind == DrainNode {
			c.commit(c.s.Advance(task.Host.ID, Drained))
		}
	case MarkNode:
		c.commit(Change{SetMarks: &SetMarks{HostID: task.Host.ID, Marks: task.Marks}})
	case DetachEtcdMember:
		c.commit(c.s.Advance(task.Host.ID, Detached))
	case RemoveRaftMember:
		delete(c.o.Raft, task.Host.ID)
	case HandOver:
		c.o.Leader = task.Host.ID
	case DeleteNode:
		delete(c.o.Nodes, task.Host.NodeName)
	case DeleteDroppedNodes:
		for _, name := range c.s.RemovedNodes() {
			delete(c.o.Nodes, name)
		}
	case DeleteOrphans:
		c.commit(Change{DropOrphans: c.s.Unwanted()})
	}
	if task.Digest != "" {
		c.commit(Change{FinishTask: &FinishedTask{Kind: task.Kind, Digest: task.Digest}})
	}
}

func (c *scene) edit(change func(*Spec)) {
	spec := c.s.Spec
	spec.Hosts = slices.Clone(spec.Hosts)
	change(&spec)
	c.commit(Change{SetSpec: &SetSpec{Spec: spec, Seen: c.s.Stamp.Generation}})
}

// decide commits changes until there are none, and returns the tasks.
func (c *scene) decide() []Task {
	for range 50 {
		c.o.Unwell = TrackUnwell(c.s, c.o)
		d := c.s.Outlook().Decide(c.o)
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
		r := Report{Stamp: p.Stamp, Converged: true, Staged: p.NextImage, AppliedGeneration: p.Stamp.Generation}
		for _, step := range p.Steps {
			r.Done = append(r.Done, step.Kind)
		}
		c.hear(id, r)
	}
}

func (c *scene) hear(id string, r Report) { c.o.Reports[id] = Heard{Report: r, At: c.o.Now} }

func (c *scene) loseEtcdData(id string) {
	c.hear(id, Report{Stamp: c.s.Plans[id].Stamp, EtcdLost: true})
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
	return newRollout(c.s.Outlook(), c.o).hostStatus(h, false).Error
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
			if c.finish(task); !strings.HasSuffix(string(task.Kind), "-addon") && !slices.Contains([]TaskKind{PublishConfig, UncordonNode, DeleteDroppedNodes}, task.Kind) {
				story = append(story, task.String())
			}
		}
	}
	return strings.Join(story, ", ")
}
