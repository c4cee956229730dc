package planner

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/internal/golden"
	"github.com/sealer-seed/sealer/plan"
)

// Running clusters hold what these files show. A byte that changes in a plan or a digest restarts
// a component, drains a Node, reruns a command or replaces an instance in every one of them.

func everySetting(s *plan.Spec) {
	s.CertSANs, s.ControlPlaneEndpoint, s.Network.MTU = []string{"API.example.com"}, "lb.example.com:6443", 1400
	s.Agents = map[string]string{"amd64": "sha256:agent"}
	component := func(flag string) plan.Component {
		volume := plan.Volume{Name: "extra", HostPath: "/srv/" + flag, MountPath: "/srv", ReadOnly: true, PathType: "Directory"}
		return plan.Component{Args: map[string]string{flag: "1"}, Env: []string{"GOGC=50"}, Volumes: []plan.Volume{volume}}
	}
	s.Kubernetes = plan.Kubernetes{
		APIServer: component("api"), ControllerManager: component("controllers"), Scheduler: component("scheduler"), Etcd: component("etcd"),
		Kubelet: plan.Component{Args: map[string]string{"max-pods": "50"}}, KubeProxy: plan.Component{Args: map[string]string{"v": "2"}},
		AuditLog: true, EncryptSecrets: true, PodSecurity: "baseline",
		SystemImages: plan.SystemImages{CoreDNS: "hub.example.com/coredns:1", Pause: "hub.example.com/pause:1"},
		Kubeadm: plan.Kubeadm{
			Cluster: plan.Fields{"featureGates": json.RawMessage(`{"A":true}`)},
			Kubelet: plan.Fields{"podPidsLimit": json.RawMessage(`100`)},
			Proxy:   plan.Fields{"oomScoreAdj": json.RawMessage(`-1`)},
		},
	}
	s.DNS = plan.DNS{Domain: "example.local", Upstreams: []string{"192.0.2.53"}, NodeLocal: netip.MustParseAddr("169.254.20.10")}
	s.HostAliases = []plan.HostAlias{{IP: netip.MustParseAddr("192.0.2.9"), Hostnames: []string{"hub.example.com"}}}
	s.Proxy = plan.Proxy{HTTPS: "http://proxy.example.com:3128", NoProxy: []string{".example.com"}}
	s.Registries = []plan.Registry{
		{Host: "hub.example.com", MirrorFor: []string{"docker.io"}, CA: "its CA", Username: "user", Password: "secret"},
	}
	s.BuiltIns = map[string]plan.Placement{plan.Ingress: {NodeSelector: map[string]string{"edge": "true"}}}
	s.Image.Extras, s.Image.Charts = []string{plan.AddonImages[plan.Ingress]}, map[string]string{"web": "sha256:web"}
	s.Manifests = []plan.Manifest{
		{Text: "kind: ConfigMap"},
		{Source: "https://user:secret@example.com/a.yaml?token=secret", Text: "kind: Secret"},
	}
	s.Charts = []plan.Chart{{Name: "web", Namespace: "apps", Values: []string{"replicas: 2"}}}
	s.Env = map[string]string{"SITE": "north"}
	s.Scripts = []plan.Script{{Name: "hello", Text: "echo hello", Actions: []string{"post-init-host", "PostInstall", "PreClean"}}}
	s.Configs = []plan.Config{{Path: "etc/app.yaml", Data: "a: 1"}}
	s.Launch = plan.Launch{Commands: []string{"kubectl apply -f app.yaml", "./once.sh"}, Check: true}
	s.Hosts[1].Labels, s.Hosts[1].Taints = map[string]string{"edge": "true"}, []plan.Taint{{Key: "edge", Effect: "NoSchedule"}}
}

func asYAML(t *testing.T, value any) string {
	text, err := yaml.Marshal(value)
	want(t, "the error of encoding", err, nil)
	return string(text)
}

func TestPlansAndDigestsStayAsTheyAre(t *testing.T) {
	// These stand for each version of kubeadm's API.
	for _, version := range []string{"v1.20.3", "v1.30.14", "v1.37.2"} {
		for name, edit := range map[string]func(*plan.Spec){"plain": func(*plan.Spec) {}, "every-setting": everySetting} {
			spec := testSpec(1, 1)
			spec.Image.Kubernetes, spec.Image.EtcdTag, spec.Image.CoreDNSTag, spec.Image.PauseTag = version, "3.6.5-0", "v1.12.1", "3.10"
			edit(&spec)
			c := installed(t, spec)
			c.run()
			digests := map[string]string{"rendered files": spec.RenderInput()}
			for addon, record := range c.s.Addons {
				digests[addon] = record.Digest
			}
			for task, digest := range c.s.Done {
				digests[string(task)] = digest
			}
			golden.Check(t, "testdata/golden/"+version+"-"+name+".yaml", asYAML(t, map[string]any{
				"digests": digests, "master": c.s.Plans["m1"].Steps, "worker": c.s.Plans["w1"].Steps, "uploaded": SharedConfig(c.s, spec.Hosts[0]),
			}))
		}
	}
}

func TestTheDigestOfAnInstancesShapeStaysAsItIs(t *testing.T) {
	full := plan.Shape{CPU: 4, MemoryGiB: 8, OSImage: "debian_12", InstanceType: "ecs.g7.xlarge", SystemDiskGiB: 100, DataDisksGiB: []int{200}}
	golden.Check(t, "testdata/golden/shapes.txt", fmt.Sprintln(plan.Shape{}.Digest(), full.Digest()))
}

// edits are the changes of a cluster with three masters and two workers whose review and status are pinned.
var edits = []struct {
	name string
	edit func(*plan.Spec)
}{
	{"every setting", everySetting},
	{"an upgrade", func(s *plan.Spec) {
		s.Image = plan.Image{Reference: "kubernetes:v1.35.0", Digest: "sha256:2", Core: "2", Kubernetes: "v1.35.0"}
	}},
	{"new certificates", func(s *plan.Spec) { s.Renewal++ }},
	{"a master is demoted and a worker removed", func(s *plan.Spec) { s.Hosts[0].Removal, s.Hosts[4].Removal = plan.Demoted, plan.Removed }},
}

func TestReviewsAndStatusesReadAsTheyDid(t *testing.T) {
	var text strings.Builder
	for _, e := range edits {
		c := installed(t, testSpec(3, 2))
		before := c.s
		c.edit(e.edit)
		review, err := ReviewSpec(before.Spec, c.s.Spec, Versions(before))
		want(t, "the error of the review", err, nil)
		fmt.Fprintf(&text, "# %s (disrupts: %t)\n%s\n", e.name, review.Disrupts, strings.Join(review.Summary(), "\n"))
		var shown []string
		for range 60 {
			tasks := c.decide()
			if status := oneLine(NewDesired(c.s).Summarize(c.o)); !slices.Contains(shown, status) {
				shown = append(shown, status)
			}
			c.step(tasks)
		}
		fmt.Fprintf(&text, "\n%s\n\n", strings.Join(shown, "\n"))
	}
	golden.Check(t, "testdata/golden/changes.txt", text.String())
}

// step lets the tasks work, and then the hosts.
func (c *scene) step(tasks []Task) {
	for _, task := range tasks {
		if task.Kind == plan.LabelNode {
			c.o.Nodes[task.Host.NodeName] = Node{Ready: true, LabelsAndTaints: task.LabelsAndTaints}
		}
		c.finish(task)
	}
	for _, h := range c.s.Spec.Hosts {
		if _, leaves := c.s.Plans[h.ID].Step(plan.Leave); leaves {
			delete(c.o.Reports, h.ID)
		} else {
			c.converge(h.ID)
		}
	}
}

func oneLine(status plan.Status) string {
	line := fmt.Sprintf("ready: %t; waiting for %q", status.Ready, status.Waiting)
	for _, h := range status.Hosts {
		if !h.Ready {
			line += "; " + h.NodeName + ": " + strings.TrimSpace(h.Activity+" "+h.Error)
		}
	}
	return line
}

func TestTheJSONOfStatusStaysAsItIs(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	c.o.Now = c.o.Now.Add(time.Minute)
	c.converge("m1")
	c.hear("w1", plan.Report{
		Stamp:             c.s.Plans["w1"].Stamp,
		Phase:             plan.PhaseJoin,
		Step:              plan.StartKubelet,
		AppliedGeneration: 1,
		Agent:             "sha256:agent",
		Fetched:           1,
		Needed:            2,
		Failure: &plan.Failure{
			Step:     string(plan.StartKubelet),
			Message:  "it exits",
			Command:  "journalctl",
			Output:   "a log",
			Remedy:   "read it",
			Attempts: 2,
		},
		Events: []plan.Event{{Time: c.o.Now, Text: "repair: start kubelet.service"}},
	})
	c.o.Etcd.Members = map[string]plan.EtcdDatabase{"m1": {Size: 2, InUse: 1, Quota: 100}}
	status, err := json.MarshalIndent(NewDesired(c.s).Summarize(c.o), "", "  ")
	want(t, "the error of encoding", err, nil)
	golden.Check(t, "testdata/golden/status.json", string(status)+"\n")
}
