package steps

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/podprobe"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/plan"
)

const ipv6Settings = "/proc/sys/net/ipv6/conf/"

// routesV6 is a /proc/net/ipv6_route. The kernel has learnt a default route on eth0.7, and a network manager has added one on eth1.
const routesV6 = `fe800000000000000000000000000000 40 00000000000000000000000000000000 00 00000000000000000000000000000000 00000100 00000001 00000000 00000001  docker0
00000000000000000000000000000000 00 00000000000000000000000000000000 00 fe800000000000000000000000000001 00000400 00000001 00000000 00450003   eth0.7
00000000000000000000000000000000 00 00000000000000000000000000000000 00 fe800000000000000000000000000001 00000064 00000001 00000000 00400003     eth1
`

func dualStackWorker(t *testing.T) *node {
	n := newNode(t, "w1")
	n.spec.Network.PodCIDRv6, n.spec.Network.SvcCIDRv6 = netip.MustParsePrefix("fd00:10:244::/56"), netip.MustParsePrefix("fd00:10:96::/112")
	for name, value := range map[string]string{"all/forwarding": "0", "eth0.7/accept_ra": "1", "eth1/accept_ra": "0", "docker0/accept_ra": "1"} {
		n.Put(ipv6Settings+name, value+"\n")
	}
	n.Put("/proc/net/ipv6_route", routesV6)
	n.Put("/proc/sys/net/bridge/bridge-nf-call-ip6tables", "0\n")
	n.replan(false)
	return n.through(plan.ConfigureResolver)
}

func wantLearntRoutesKept(n *node) {
	n.wantFile(ipv6SettingsFile,
		"net/ipv6/conf/eth0.7/accept_ra = 2\nnet/ipv6/conf/all/forwarding = 1\nnet/bridge/bridge-nf-call-ip6tables = 1\n")
	n.wantFile(ipv6Settings+"docker0/accept_ra", "1\n")
	changes := strings.Join(n.Changes, "\n")
	if first := strings.Index(changes, "eth0.7/accept_ra"); first < 0 || first > strings.Index(changes, "all/forwarding") {
		n.t.Errorf("forwarding does not come after accept_ra:\n%s", changes)
	}
	if got := n.journal().PodSubnet; got != hosttest.PodSubnet+","+hosttest.PodSubnetV6 {
		n.t.Errorf("the pods' subnets are %s", got)
	}
}

func TestTheIPv6SettingsCannotBeListedAsAFile(t *testing.T) {
	if !new(plan.DataRoot).Reserves(ipv6SettingsFile) {
		t.Errorf("add %s to ownPaths in package plan", ipv6SettingsFile)
	}
}

func TestWhatKeepsADualStackHostFromBeingReady(t *testing.T) {
	for words, cause := range map[string]func(*node){
		"IPv6 is disabled by the sysctl net.ipv6.conf.default": func(n *node) { n.Put(ipv6Settings+"default/disable_ipv6", "1\n") },
		"forward traffic from and to fd00:10:244::/56": func(n *node) {
			n.PodTrafficError = fmt.Errorf("%w, %w", podprobe.ErrIPv6, podprobe.ErrNoAnswer)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := dualStackWorker(t)
			cause(n)
			_ = n.wantError(words)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		n := dualStackWorker(t)
		n.agent.Host.Network = &kubeProxy{mode: "iptables", lastSync: "1.7e+09"}
		if err := n.pass(*n.step(plan.AwaitServiceProxy)); !strings.Contains(fmt.Sprint(err), "no rules for IPv6") {
			t.Errorf("with a kube-proxy that serves only IPv4: %v", err)
		}
	})
}

func TestALinkThatIsGoneOrManagedIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := dualStackWorker(t).converge()
		n.Put(ipv6Settings+"eth0.7/accept_ra", "0\n")
		n.converge().wantFile(ipv6Settings+"eth0.7/accept_ra", "0\n")
		n.Delete(ipv6Settings + "eth0.7")
		n.converge()
	})
}

func withoutKubeProxy(t *testing.T) *node {
	n := installed(t, "w1")
	n.step(plan.AwaitServiceProxy).Kind = plan.RemoveServiceProxy
	return n
}

func TestKubeProxyIsAwaitedAsItGoesAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pod = "kube-system/kube-proxy-x"
		n, remove, await := withoutKubeProxy(t), plan.Step{Kind: plan.RemoveServiceProxy}, plan.Step{Kind: plan.AwaitServiceProxy}
		n.Pods[pod] = hosttest.Pod{Labels: map[string]string{"k8s-app": "kube-proxy"}}
		if err := n.pass(remove); !errors.As(err, new(runner.Waiting)) || len(n.Changes) > 0 {
			t.Errorf("while it runs: %v, and did %q", err, n.Changes)
		}
		delete(n.Pods, pod)
		must(t, n.pass(remove))

		n.agent.Host.Network = &kubeProxy{mode: "iptables", lastSync: "0"}
		if err := n.pass(await); !errors.As(err, new(runner.Waiting)) {
			t.Errorf("before it has written its rules: %v", err)
		}
		// It may have written some all the same.
		must(t, n.pass(remove, remove))
		n.wantChanges("remove kube-proxy's", "rules", "rules")
		n.plan.Stamp.Generation++
		editInput(n, plan.StartKubelet, func(in *plan.KubeletInput) { in.Restored = n.plan.Stamp.Generation })
		must(t, n.pass(remove, remove))
		n.wantChanges("remove kube-proxy's", "rules", "rules", "rules")
	})
}

func TestAnotherPodNetworkMayReplaceACNIPlugin(t *testing.T) {
	const plugin, theirs = "/opt/cni/bin/bridge", "their build"
	for name, c := range map[string]struct {
		network       string
		upgrade, kept bool
	}{
		"with flannel":     {plan.PluginFlannel, false, false},
		"with plugin none": {plan.PluginNone, false, true},
		"in an upgrade":    {plan.PluginNone, true, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, "w1")
			n.spec.Network.Plugin = c.network
			n.replan(false)
			n.converge().Put(plugin, theirs)
			if c.upgrade {
				n.plan.Image.Core = "the next"
			}
			must(t, n.pass(*n.step(plan.InstallPrograms)))
			if kept := n.Text(plugin) == theirs; kept != c.kept {
				t.Errorf("%s: kept is %t", name, kept)
			}
		})
	}
}
