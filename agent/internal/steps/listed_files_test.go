package steps

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

const (
	oidcCA  = "/etc/kubernetes/site/oidc.pem"
	wrapper = "/opt/site/wrapper"
	dropIn  = "/etc/kubelet.d/10-site.conf"
	motd    = "/etc/motd"
)

func withFiles(s *plan.Spec) {
	s.Kubernetes.APIServer.Args = map[string]string{"oidc-ca-file": oidcCA}
	s.Kubernetes.Kubelet.Args = map[string]string{"config-dir": "/etc/kubelet.d"}
	s.Pools = []plan.Pool{{Name: "p", Containerd: plan.Containerd{Runtimes: []plan.Runtime{{Name: "wrapped", Binary: wrapper}}}}}
	s.Hosts = slices.Clone(s.Hosts)
	s.Hosts[0].Pool = "p"
	for _, path := range []string{oidcCA, wrapper, dropIn, motd} {
		s.Files = append(s.Files, plan.File{Path: path, Mode: 0o700, Content: []byte("listed\r\n\xff")})
	}
}

func getsFiles(t *testing.T) *node {
	n := installed(t, "m1")
	n.Put(motd, "the operator's")
	withFiles(&n.spec)
	n.replan(false)
	return n
}

func wantFiles(n *node) {
	for _, f := range n.spec.Files {
		n.wantFile(f.Path, string(f.Content))
	}
	n.wantChanges("restart", units.Containerd.Name, units.Kubelet.Name)
	n.wantChanges("stop the pod")
	for path, part := range map[string]string{
		"/etc/containerd/config.toml":                      "BinaryName = '" + wrapper,
		plan.PatchesDir + "/kube-apiserver+strategic.json": `"mountPath":"` + oidcCA,
	} {
		if !strings.Contains(n.Text(path), part) {
			n.t.Errorf("%s lacks %s:\n%s", path, part, n.Text(path))
		}
	}
}

// unlist plans without the files, as the leader does for a host that has had some. Those of kept are still in the Clusterfile.
func (n *node) unlist(kept ...string) {
	n.spec.Files, n.spec.Pools, n.spec.Kubernetes = nil, nil, plan.Kubernetes{}
	n.replan(false)
	n.insertAfter(plan.ServeMirror, plan.Step{Kind: plan.WriteFiles, Input: []plan.File(nil)})
	n.plan.Steps = append(n.plan.Steps, plan.Step{Kind: plan.PruneFiles, Input: kept})
}

func losesFiles(t *testing.T) *node {
	n := getsFiles(t).converge()
	n.unlist()
	return n
}

func wantNoFiles(n *node) {
	n.wantFile(motd, "the operator's")
	for _, path := range append(n.Glob("/etc/.motd*"), oidcCA, wrapper, dropIn) {
		if n.Exists(path) {
			n.t.Errorf("left %s", path)
		}
	}
}

func withListedFiles(t *testing.T, test func(*node)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := getsFiles(t).converge()
		n.restartAgent()
		test(n)
	})
}

func TestAFileGoesAfterItsComponentUnlessThatWouldReadIt(t *testing.T) {
	withListedFiles(t, func(n *node) {
		n.unlist()
		n.through(plan.WriteFiles).wantChanges("remove", dropIn)
		n.through(plan.ProbeControlPlane).wantChanges("remove", dropIn)
		wantNoFiles(n.converge())
	})
}

func TestAPlanThatStopsShortOfAComponentLeavesItsFiles(t *testing.T) {
	withListedFiles(t, func(n *node) {
		n.plan.Steps = n.plan.Steps[:n.indexOf(plan.ServeAPIProxy)]
		n.converge().wantChanges("remove")
	})
}

func TestARollbackPutsTheOperatorsFileBackBeforeTheComponentStarts(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Put(oidcCA, "by hand")
		withFiles(&n.spec)
		n.replan(false)
		n.through(plan.WriteControlPlane).unlist(oidcCA, wrapper)
		n.through(plan.WriteFiles).wantFile(oidcCA, "by hand")
		n.converge().wantFile(wrapper, "listed\r\n\xff")
	})
}

func TestARuntimesBinaryOutlastsItsContainers(t *testing.T) {
	withListedFiles(t, func(n *node) {
		bundle := strings.Replace(taskBundles, "*", "container", 1)
		n.Put(bundle+"runtime", wrapper)
		n.unlist()
		n.converge().wantFile(wrapper, "listed\r\n\xff")
		n.Delete(bundle)
		wantNoFiles(n.converge())
	})
}

func TestAListedFileThatDriftsRestartsOnlyItsReader(t *testing.T) {
	withListedFiles(t, func(n *node) {
		want := n.describe()
		for path, restarts := range map[string][]string{
			oidcCA: {"restart kube-apiserver"}, wrapper: {"restart containerd.service"}, dropIn: {"restart kubelet.service"}, motd: nil,
		} {
			d := n.clone()
			d.Put(path, "edited")
			got := d.converge().describe()
			for i, act := range d.asked {
				d.asked[i], _, _ = strings.Cut(act, ",")
			}
			if got != want || !slices.Equal(d.asked, append([]string{"write " + path}, restarts...)) {
				n.t.Errorf("%s: asked for %q; the machine: %s", path, d.asked, cmp.Diff(want, got))
			}
		}
	})
}

func TestABadPathOrAMissingBinaryHoldsUpNoRepair(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.Put("/srv/data/precious", "data")
		n.spec.Files = []plan.File{{Path: "/srv/data", Mode: 0o600}}
		n.spec.Pools = []plan.Pool{{Name: "p", Containerd: plan.Containerd{Runtimes: []plan.Runtime{{Name: "crun", Binary: "/usr/bin/crun"}}}}}
		n.spec.Hosts[1].Pool = "p"
		n.replan(false)
		delete(n.Units, units.Kubelet.Name)
		_ = n.wantError("prune-files: /srv/data is a directory")
		n.wantChanges("restart", units.Containerd.Name, units.Kubelet.Name)
		n.spec.Files = nil
		n.replan(false)
		_ = n.wantError("check-runtimes: the binary /usr/bin/crun of the runtime crun is missing")
		must(n.t, teardown.RemoveOwned(n.agent.Host))
		n.wantFile("/srv/data/precious", "data")
	})
}

func TestDeleteRemovesListedFilesAndPutsBackTheOriginals(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "m1")
		n.Put("/srv/motd", "the operator's")
		must(t, n.agent.Host.Files.Symlink("/srv/motd", motd))
		withFiles(&n.spec)
		n.replan(true)
		n.converge().wantFile("/srv/motd", "the operator's")
		must(t, teardown.RemoveOwned(n.agent.Host))
		wantNoFiles(n)
		if n.LinkTarget(motd) != "/srv/motd" || n.Exists("/opt/site") || n.Exists(plan.KubernetesDir) {
			t.Errorf("left:\n%s", n.describe())
		}
	})
}

func TestNoFileOfAnInstallCanBeListed(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		everySetting(&n.spec)
		n.Disks = []string{"/var/lib/etcd"}
		n.replan(false)
		n.converge().Walk(func(path string, mode fs.FileMode) {
			if !mode.IsDir() && n.agent.Host.Owns(path) && !n.spec.DataRoot.Reserves(path) {
				n.t.Errorf("add %s to ownPaths in package plan", path)
			}
		})
	})
}

func TestAFileThatWasNeverWrittenIsNotOurs(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.spec.Files, n.Failing = []plan.File{{Path: motd, Mode: 0o600}}, "open /etc/.motd"
		n.replan(false)
		_ = n.wantError("prune-files: write /etc/motd")
		n.Put(motd, "made by hand meanwhile")
		n.unlist()
		n.converge().wantFile(motd, "made by hand meanwhile")
	})
}

// Go trusts every file in /etc/ssl/certs, and logrotate reads every one in its directory, hidden or not.
func TestAnOriginalIsNoFileOfItsDirectory(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const dir, ca = "/etc/ssl/certs", "/etc/ssl/certs/site.pem"
		n.Put(ca, "revoked")
		before := n.List(dir)
		n.spec.Files = []plan.File{{Path: ca, Mode: 0o644, Content: []byte("new")}}
		n.replan(false)
		for _, path := range n.converge().List(dir) {
			if content, _ := n.ReadFile(path); string(content) == "revoked" {
				n.t.Errorf("%s still has the old content", path)
			}
		}
		n.unlist()
		n.converge().wantFile(ca, "revoked")
		if after := n.List(dir); !slices.Equal(after, before) {
			n.t.Errorf("left %v", after)
		}
	})
}
