package steps

import (
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/plan"
)

var rootGetsAKubeconfig = scenario{"root gets a kubeconfig with the next generation", func(t *testing.T) *node {
	n := installed(t, "m1")
	n.Delete("/root/.kube")
	n.replan(false)
	return n
}, func(n *node) {
	config, err := clientcmd.Load([]byte(n.Text(host.RootKubeconfig)))
	must(n.t, err)
	if user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]; user.Exec.Command != plan.AgentBinary {
		n.t.Errorf("root logs in as %+v", user)
	}
}}

func TestRootsOwnKubeconfigIsNeitherReplacedNorRemoved(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Put(host.RootKubeconfig, "root's own")
		n.Put("/root/.kube/cache/a", "root's cache")
		n.replan(false)
		n.converge()
		must(n.t, n.try(plan.Step{Kind: plan.RemoveControlPlane}))
		must(n.t, teardown.RemoveOwned(n.agent.Host))
		n.wantFile(host.RootKubeconfig, "root's own")
		n.wantFile("/root/.kube/cache/a", "root's cache")
	})
}

func TestRootsKubeconfigGoesWithTheControlPlane(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Put("/root/.kube/cache/a", "of kubectl")
		deleted := n.clone()
		must(n.t, teardown.RemoveOwned(deleted.agent.Host))
		must(n.t, n.try(plan.Step{Kind: plan.RemoveControlPlane}))
		if left := n.List("/root/.kube"); len(left) > 0 || deleted.Exists("/root/.kube") {
			n.t.Errorf("a demotion leaves %q, and a delete %q", left, deleted.List("/root"))
		}
	})
}

func TestRootsHomeIsNotRepairedAndFailsNoPlan(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Delete("/root/.kube")
		n.converge()
		if len(n.asked) > 0 {
			n.t.Errorf("asked for %q", n.asked)
		}
		n.Put("/root/.kube", "no directory")
		n.replan(false)
		n.converge().wantFile("/root/.kube", "no directory")
	})
}
