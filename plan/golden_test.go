package plan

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
)

// Running clusters hold what these files show. A byte that changes in a plan or a digest restarts
// a component, drains a Node, reruns a command or replaces an instance in every one of them.

func everySetting(s *Spec) {
	s.CertSANs, s.ControlPlaneEndpoint, s.Network.MTU = []string{"API.example.com"}, "lb.example.com:6443", 1400
	s.Agents = map[string]string{"amd64": "sha256:agent"}
	component := func(flag string) Component {
		volume := Volume{Name: "extra", HostPath: "/srv/" + flag, MountPath: "/srv", ReadOnly: true, PathType: "Directory"}
		return Component{Args: map[string]string{flag: "1"}, Env: []string{"GOGC=50"}, Volumes: []Volume{volume}}
	}
	s.Kubernetes = Kubernetes{
		APIServer: component("api"), ControllerManager: component("controllers"), Scheduler: component("scheduler"), Etcd: component("etcd"),
		Kubelet: Component{Args: map[string]string{"max-pods": "50"}}, KubeProxy: Component{Args: map[string]string{"v": "2"}},
		AuditLog: true, EncryptSecrets: true, PodSecurity: "baseline",
		SystemImages: SystemImages{CoreDNS: "hub.example.com/coredns:1", Pause: "hub.example.com/pause:1"},
		Kubeadm: Kubeadm{
			Cluster: Fields{"featureGates": json.RawMessage(`{"A":true}`)},
			Kubelet: Fields{"podPidsLimit": json.RawMessage(`100`)},
			Proxy:   Fields{"oomScoreAdj": json.RawMessage(`-1`)},
		},
	}
	s.DNS = DNS{Domain: "example.local", Upstreams: []string{"192.0.2.53"}, NodeLocal: netip.MustParseAddr("169.254.20.10")}
	s.HostAliases = []HostAlias{{IP: netip.MustParseAddr("192.0.2.9"), Hostnames: []string{"hub.example.com"}}}
	s.Proxy = Proxy{HTTPS: "http://proxy.example.com:3128", NoProxy: []string{".example.com"}}
	s.Registries = []Registry{{Host: "hub.example.com", MirrorFor: []string{"docker.io"}, CA: "its CA", Username: "user", Password: "secret"}}
	s.BuiltIns = map[string]Placement{Ingress: {NodeSelector: map[string]string{"edge": "true"}}}
	s.Image.Extras, s.Image.Charts = []string{AddonImages[Ingress]}, map[string]string{"web": "sha256:web"}
	s.Manifests = []Manifest{{Text: "kind: ConfigMap"}, {Source: "https://user:secret@example.com/a.yaml?token=secret", Text: "kind: Secret"}}
	s.Charts = []Chart{{Name: "web", Namespace: "apps", Values: []string{"replicas: 2"}}}
	s.Env = map[string]string{"SITE": "north"}
	s.Scripts = []Script{{Name: "hello", Text: "echo hello", Actions: []string{"post-init-host", "PostInstall", "PreClean"}}}
	s.Configs = []Config{{Path: "etc/app.yaml", Data: "a: 1"}}
	s.Launch = Launch{Commands: []string{"kubectl apply -f app.yaml", "./once.sh"}, Check: true}
	s.Hosts[1].Labels, s.Hosts[1].Taints = map[string]string{"edge": "true"}, []Taint{{Key: "edge", Effect: "NoSchedule"}}
}

func asYAML(t *testing.T, value any) string {
	text, err := yaml.Marshal(value)
	want(t, "the error of encoding", err, nil)
	return string(text)
}

func TestPlansAndDigestsStayAsTheyAre(t *testing.T) {
	// These stand for each version of kubeadm's API.
	for _, version := range []string{"v1.20.3", "v1.30.14", "v1.37.2"} {
		for name, edit := range map[string]func(*Spec){"plain": func(*Spec) {}, "every-setting": everySetting} {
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
				"digests": digests, "master": c.s.Plans["m1"].Steps, "worker": c.s.Plans["w1"].Steps, "uploaded": c.s.SharedConfig(spec.Hosts[0]),
			}))
		}
	}
}

func TestTheDigestOfAnInstancesShapeStaysAsItIs(t *testing.T) {
	full := Shape{CPU: 4, MemoryGiB: 8, OSImage: "debian_12", InstanceType: "ecs.g7.xlarge", SystemDiskGiB: 100, DataDisksGiB: []int{200}}
	golden.Check(t, "testdata/golden/shapes.txt", fmt.Sprintln(Shape{}.Digest(), full.Digest()))
}

// edits are the changes of a cluster with three masters and two workers whose review and status are pinned.
var edits = []struct {
	name string
	edit func(*Spec)
}{
	{"every setting", everySetting},
	{"an upgrade", func(s *Spec) {
		s.Image = Image{Reference: "kubernetes:v1.35.0", Digest: "sha256:2", Core: "2", Kubernetes: "v1.35.0"}
	}},
	{"new certificates", func(s *Spec) { s.Renewal++ }},
	{"a master is demoted and a worker removed", func(s *Spec) { s.Hosts[0].Fate, s.Hosts[4].Fate = Demoted, Removed }},
}

func TestReviewsAndStatusesReadAsTheyDid(t *testing.T) {
	var text strings.Builder
	for _, e := range edits {
		c := installed(t, testSpec(3, 2))
		before := c.s
		c.edit(e.edit)
		review, err := ReviewSpec(before.Spec, c.s.Spec, before.Versions())
		want(t, "the error of the review", err, nil)
		fmt.Fprintf(&text, "# %s (disrupts: %t)\n%s\n", e.name, review.Disrupts, strings.Join(review.Summary(), "\n"))
		var shown []string
		for range 60 {
			tasks := c.decide()
			if status := oneLine(c.s.Outlook().Summarize(c.o)); !slices.Contains(shown, status) {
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
		if task.Kind == MarkNode {
			c.o.Nodes[task.Host.NodeName] = Node{Ready: true, Marks: task.Marks}
		}
		c.finish(task)
	}
	for _, h := range c.s.Spec.Hosts {
		if _, leaves := c.s.Plans[h.ID].Step(Leave); leaves {
			delete(c.o.Reports, h.ID)
		} else {
			c.converge(h.ID)
		}
	}
}

func oneLine(status Status) string {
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
	c.hear("w1", Report{
		Stamp: c.s.Plans["w1"].Stamp, Phase: PhaseJoin, Step: StartKubelet, AppliedGeneration: 1, Agent: "sha256:agent", Fetched: 1, Needed: 2,
		Failure: &Failure{Step: string(StartKubelet), Message: "it exits", Command: "journalctl", Output: "a log", Remedy: "read it", Attempts: 2},
		Events:  []Event{{Time: c.o.Now, Text: "repair: start kubelet.service"}},
	})
	c.o.Etcd.Members = map[string]EtcdDatabase{"m1": {Size: 2, InUse: 1, Quota: 100}}
	status, err := json.MarshalIndent(c.s.Outlook().Summarize(c.o), "", "  ")
	want(t, "the error of encoding", err, nil)
	golden.Check(t, "testdata/golden/status.json", string(status)+"\n")
}
