package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

const oidcCA = "/etc/site/oidc.pem"

func listed(path, content string, roles ...plan.Role) plan.File {
	return plan.File{Path: path, Mode: 0o600, Content: []byte(content), Roles: roles}
}

func withOIDC(s *plan.Spec, content string) {
	s.Kubernetes.APIServer.Args = map[string]string{"oidc-ca-file": oidcCA}
	s.Files = []plan.File{listed(oidcCA, content, plan.Master), listed("/etc/quiet", "quiet "+content)}
}

// holders lists the hosts whose plans hold this content anywhere.
func (c *scene) holders(content string) string {
	var ids []string
	for _, h := range c.s.Spec.Hosts {
		if strings.Contains(string(values.Encode(c.s.Plans[h.ID])), string(values.Encode([]byte(content)))) {
			ids = append(ids, h.ID)
		}
	}
	return strings.Join(ids, " ")
}

func TestANamedFileChangesInItsSlotAndIsRolledBack(t *testing.T) {
	spec := testSpec(3, 1)
	withOIDC(&spec, "good")
	c := installed(t, spec)
	want(t, "the holders of the masters' file", c.holders("good"), "m1 m2 m3")
	c.edit(func(s *plan.Spec) { withOIDC(s, "bad") })
	c.decide()
	want(t, "the holders of the new file", c.holders("bad"), "m2")
	want(t, "the holders of the file that nothing names", c.holders("quiet bad"), "m1 m2 m3 w1")
	c.failIn("m2", plan.AwaitAPI, failuresBeforeRollback)
	c.run()
	want(t, "the holders of the old file after the rollback", c.holders("good"), "m1 m2 m3")
	c.edit(func(s *plan.Spec) { withOIDC(s, "better") })
	want(t, "the rollout", c.run(), "m2, m3, m1")

	c.edit(func(s *plan.Spec) { s.Files, s.Kubernetes.APIServer.Args = nil, nil })
	c.decide()
	want(t, "the holders of the unlisted file, before their slots", c.holders("better"), "m1 m3")
	c.run()
	for id, p := range c.s.Plans {
		kept, told := plan.InputOf[[]string](p, plan.PruneFiles)
		want(t, id+" is told that it has no files", told && len(kept) == 0, true)
	}
}

func TestAFileThatCannotBeWrittenIsRolledBack(t *testing.T) {
	c := installed(t, testSpec(1, 0))
	c.edit(func(s *plan.Spec) { withOIDC(s, "new") })
	c.decide()
	c.failIn("m1", plan.WriteFiles, failuresBeforeRollback)
	want(t, "the rollbacks", len(c.s.Rollbacks), 1)
	want(t, "the holders", c.holders("new"), "")
}

func TestADemotedMasterLosesTheMastersFiles(t *testing.T) {
	spec := testSpec(3, 0)
	withOIDC(&spec, "secret")
	c := installed(t, spec)
	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Demoted })
	c.run()
	kept, _ := plan.InputOf[[]string](c.s.Plans["m3"], plan.PruneFiles)
	want(t, "its role and files", fmt.Sprint(c.s.Plans["m3"].Host.Role, kept), "node[/etc/quiet]")
	want(t, "the holders", c.holders("secret"), "m1 m2")
}

func TestWhatAChangedFileRestarts(t *testing.T) {
	const path = "/srv/site/a"
	flag := func(name, value string) map[string]string { return map[string]string{name: value} }
	const containerd = "reconfigure containerd, whose pods keep running"
	for i, c := range []struct {
		name    func(*plan.Kubernetes, *plan.Pool)
		restart string
		mount   bool
	}{
		{func(*plan.Kubernetes, *plan.Pool) {}, "", false},
		{func(k *plan.Kubernetes, _ *plan.Pool) { k.APIServer.Args = flag("oidc-issuer-url", "https:/"+path) }, "", false},
		{func(k *plan.Kubernetes, _ *plan.Pool) { k.APIServer.Args = flag("cert-dir", "/srv/si") }, "", false},
		{func(k *plan.Kubernetes, _ *plan.Pool) {
			k.APIServer.Args = flag("tls-sni-cert-key", path+","+path+":a.example")
		}, "restart kube-apiserver", true},
		{func(k *plan.Kubernetes, _ *plan.Pool) { k.Etcd.Args = flag("client-crl-file", path) }, "restart etcd", true},
		{func(k *plan.Kubernetes, _ *plan.Pool) { k.ControllerManager.Env = []string{"SSL_CERT_FILE=" + path} }, "restart kube-controller-manager", true},
		{func(k *plan.Kubernetes, _ *plan.Pool) {
			k.Scheduler = plan.Component{Args: flag("config", "/in/a"), Volumes: []plan.Volume{{HostPath: "/srv/site/", MountPath: "/in"}}}
		}, "restart kube-scheduler", false},
		{func(_ *plan.Kubernetes, p *plan.Pool) { p.Kubelet.Args = flag("config-dir", "/srv/site") }, "restart the kubelet", false},
		{func(_ *plan.Kubernetes, p *plan.Pool) {
			p.Kubelet.Config = plan.Fields{"resolvConf": values.Encode(path)}
		}, "restart the kubelet", false},
		{func(_ *plan.Kubernetes, p *plan.Pool) {
			p.Containerd.Runtimes = []plan.Runtime{{Name: "a", Binary: path}}
		}, containerd, false},
		{func(_ *plan.Kubernetes, p *plan.Pool) { p.Containerd.Config = "base_runtime_spec = '" + path + "'" }, containerd, false},
	} {
		before := testSpec(1, 0)
		before.Pools, before.Hosts[0].Pool, before.Files = []plan.Pool{{Name: "p"}}, "p", []plan.File{listed(path, "old secret")}
		c.name(&before.Kubernetes, &before.Pools[0])
		next := before
		next.Files = []plan.File{listed(path, "new secret")}
		review, err := ReviewSpec(before, next, nil)
		want(t, "the error", err, nil)
		lines := strings.TrimSuffix(
			"cluster: files["+path+"].content: (hidden) -> (hidden)\n192.0.2.1 (master m1): write "+path+", "+c.restart,
			", ",
		)
		want(t, fmt.Sprint("the review of case ", i), strings.Join(review.Lines(), "\n"), lines)
		mounted := slices.ContainsFunc(installedPlan(next, next.Hosts[0]).ComponentFiles(), func(f plan.ComponentFile) bool { return f.Mount })
		want(t, fmt.Sprint("the mount of case ", i), mounted, c.mount)
	}
}

func TestWhatIsRefusedOfPoolsAndFiles(t *testing.T) {
	for refusal, edit := range map[string]func(*plan.Spec){
		"flag oidc-ca-file names " + oidcCA + ", which will not be there": func(s *plan.Spec) {
			withOIDC(s, "x")
			s.Files[0].Roles = []plan.Role{plan.Worker}
		},
		"192.0.2.2 has a containerd of its own": func(s *plan.Spec) {
			s.Pools = []plan.Pool{{Name: "p", Containerd: plan.Containerd{Config: "[debug]"}}}
			s.Hosts[1].Pool, s.Hosts[1].Facts.ForeignRuntime = "p", true
		},
		"on all hosts together": func(s *plan.Spec) {
			s.Files, s.Cloud.Scale.Max = []plan.File{listed("/a", strings.Repeat("x", plan.MaxFileBytes))}, 16
		},
	} {
		next := testSpec(1, 1)
		edit(&next)
		_, err := ReviewSpec(testSpec(1, 1), next, nil)
		wantText(t, "the error", fmt.Sprint(err), refusal)
		_, err = ReviewSpec(next, next, nil)
		want(t, "the error for a cluster that has it already", err, nil)
	}
}

func TestAPoolChangesOnlyItsHosts(t *testing.T) {
	c := installed(t, testSpec(1, 2))
	plain := c.s.Spec.Settings
	c.edit(func(s *plan.Spec) {
		s.Pools = []plan.Pool{{Name: "gpu", Containerd: plan.Containerd{Runtimes: []plan.Runtime{{Name: "nvidia", Binary: "/a"}}}}}
		s.Hosts[2].Pool = "gpu"
	})
	c.decide()
	labels := fmt.Sprint(labelsAndTaints(c.s.Spec, c.s.Spec.Hosts[2]).Labels, labelsAndTaints(c.s.Spec, c.s.Spec.Hosts[1]).Labels)
	want(t, "the labels", labels, "map["+plan.PoolLabel+":gpu "+plan.RuntimeLabel+"nvidia:true] map[]")
	want(t, "the slots", fmt.Sprint(len(c.s.Slots), c.s.Slots["w2"].Stage), "1"+string(fsm.Changing))
	want(t, "what the old file would remove", fmt.Sprint(Uninstalled(c.s.Spec.Settings, plain)), "[the RuntimeClass nvidia]")

	c.failIn("w2", plan.StartContainerd, failuresBeforeRollback)
	c.run()
	want(t, "the pool and the rollback", fmt.Sprint(c.status("w2").Pool, len(c.s.Rollbacks)), "gpu1")
	c.edit(func(s *plan.Spec) { s.Hosts[2].Pool = "" })
	want(t, "the rollbacks once the host has left the pool", len(c.s.Rollbacks), 0)
}

func TestTheLeaderReplacesAPoolsWorkerAndDoesNotAutoscaleThePool(t *testing.T) {
	c := inCloud(t)
	c.edit(func(s *plan.Spec) {
		s.Pools, s.Cloud.Scale.Min = []plan.Pool{{Name: "gpu", Count: 1}}, 1
		s.Hosts[3].Pool, s.Hosts[3].Address = "gpu", "test-gpu-node-1"
	})
	c.run()
	idle := Demand{Spare: []string{"w3"}}
	c.scale(idle)
	c.wait(2 * time.Minute)
	want(t, "when the pool's worker is idle", c.scale(idle), "")
	c.edit(func(s *plan.Spec) { s.Hosts = s.Hosts[:3] })
	want(t, "when it is gone", c.scale(Demand{}), "add 1 worker(s), as the pool gpu is to have 1")
	_, pending := c.s.PendingInstances[fmt.Sprint("test-gpu-node-1-r", c.s.Stamp.Generation)]
	want(t, "its successor is in the pool", pending, true)
}
