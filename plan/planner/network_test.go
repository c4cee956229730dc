package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func dualStack(pods string) plan.Spec {
	s := testSpec(1, 1)
	s.Network.PodCIDRv6, s.Network.SvcCIDRv6 = netip.MustParsePrefix(pods), netip.MustParsePrefix("fd00:96::/112")
	s.Hosts[1].Facts.IPv6 = netip.MustParseAddr("2001:db8::2")
	return s
}

func TestEveryComponentIsToldOfBothFamilies(t *testing.T) {
	spec := dualStack("fd00:244::/56")
	spec.Proxy.HTTPS, spec.Kubernetes.KubeProxy.Args = "http://proxy.example.com", map[string]string{"v": "2"}
	const pods, services = "100.64.0.0/10,fd00:244::/56", "10.96.0.0/22,fd00:96::/112"
	s := cluster{fsm.State{Spec: spec}}
	wantText(
		t,
		"the control plane's configuration",
		s.controlPlaneInput(spec.Hosts[0], plan.EtcdInput{}).Config,
		"podSubnet: "+pods,
		"serviceSubnet: "+services,
	)
	wantText(t, "that of a kubelet with no IPv6 address", s.kubeletInput(spec.Hosts[0]).Config, "value: 192.0.2.1\n")
	wantText(t, "that of one with", s.kubeletInput(spec.Hosts[1]).Config, "value: 192.0.2.2,2001:db8::2\n", "- 10.96.0.10\n")
	wantText(t, "kube-proxy's", spec.ProxyConfig(""), "clusterCIDR: "+pods)
	wantText(
		t,
		"the flags and variables",
		fmt.Sprint(s.ProxyFlags(), spec.Variables()),
		"cluster-cidr:"+pods,
		"PodCIDR:"+pods,
		"SvcCIDR:"+services,
	)
	wantText(t, "noProxy", fmt.Sprint(spec.EffectiveProxy().NoProxy), "fd00:244::/56", "fd00:96::/112")
}

// kubeadm validates each configuration that it is given, and by default takes a host's share for a /64.
func TestASmallIPv6RangeIsCutIntoSmallerShares(t *testing.T) {
	for pods, share := range map[string]string{"fd00::/48": "", "fd00::/56": "", "fd00::/57": "73", "fd00::/64": "80", "fd00::/112": "120"} {
		spec := dualStack(pods)
		s, master := cluster{fsm.State{Spec: spec, AddonImage: spec.Image}}, spec.Hosts[0]
		for _, config := range []string{
			s.controlPlaneInput(master, plan.EtcdInput{}).Config, s.kubeletInput(master).Config, SharedConfig(s.State, master),
		} {
			_, after, _ := strings.Cut(config, "node-cidr-mask-size-ipv6\n    value: \"")
			got, _, _ := strings.Cut(after, `"`)
			want(t, "the share of "+pods, got, share)
		}
	}
}

func TestDualStackIsChosenAtCreation(t *testing.T) {
	single, dual := testSpec(1, 1), dualStack("fd00:244::/56")
	_, err := ReviewSpec(single, dual, nil)
	wantText(
		t,
		"the refusal",
		fmt.Sprint(err),
		`network.podCIDR cannot change from "100.64.0.0/10" to "100.64.0.0/10,fd00:244::/56"`,
		"network.svcCIDR",
	)
	_, err = ReviewSpec(dual, single, nil)
	wantText(t, "the refusal of the way back", fmt.Sprint(err), "network.podCIDR cannot change")

	single.StageOnly = true
	review, err := ReviewSpec(single, dual, nil)
	want(t, "the refusal of a staged cluster", err, nil)
	wantText(t, "the review", strings.Join(review.Lines(), "\n"), `network.svcCIDR: "10.96.0.0/22" -> "10.96.0.0/22,fd00:96::/112"`)

	dual.Image.Kubernetes = "v1.20.3"
	wantText(
		t,
		"the refusal of an old image",
		fmt.Sprint(CheckImage(dual)),
		"an IPv6 range in network.podCIDR and svcCIDR needs Kubernetes 1.21",
	)
}

func (c *scene) proxySteps() string {
	var kinds []plan.StepKind
	for _, step := range c.s.Plans["w1"].Steps {
		if step.Kind == plan.AwaitServiceProxy || step.Kind == plan.RemoveServiceProxy {
			kinds = append(kinds, step.Kind)
		}
	}
	return fmt.Sprint(kinds)
}

func TestKubeProxyGoesAfterItsSuccessorIsUpAndItsRulesAfterThat(t *testing.T) {
	c := installed(t, ownNetwork(1, 1))
	record := c.s.Addons[kubeProxyAddon]
	record.Objects = []plan.Object{kubeProxyDaemonSet}
	c.commit(c.s.RecordAddon(kubeProxyAddon, record))
	c.run()
	c.edit(func(s *plan.Spec) {
		s.Network.ProxyMode, s.Charts = plan.ProxyNone, []plan.Chart{{Name: "cilium", Namespace: "kube-system"}}
	})
	c.run("await-addon chart kube-system/cilium")
	want(t, "whether the DaemonSet is still to be deleted", slices.Contains(c.s.Orphans, kubeProxyDaemonSet), true)
	want(t, "the steps while the chart is not up", c.proxySteps(), "[]")
	c.run()
	want(t, "the orphans once it is", len(c.s.Orphans), 0)
	want(t, "the steps", c.proxySteps(), "[remove-service-proxy]")

	c.edit(func(s *plan.Spec) { s.Network.ProxyMode = "iptables" })
	c.run()
	want(t, "the steps with kube-proxy back", c.proxySteps(), "[await-service-proxy]")
	want(t, "whether it is applied", c.s.Addons[kubeProxyAddon].Digest != "", true)
}

func TestAClusterWithNoKubeProxyNeverHasOne(t *testing.T) {
	spec := ownNetwork(1, 1)
	spec.Network.ProxyMode = plan.ProxyNone
	c := installed(t, spec)
	_, recorded := c.s.Addons[kubeProxyAddon]
	want(t, "whether kube-proxy was applied", recorded, false)
	want(t, "whether kubeadm is given the mode", strings.Contains(SharedConfig(c.s, spec.Hosts[0]), "mode: none"), false)
	want(t, "whether it is ready", NewDesired(c.s).Summarize(c.o).Ready, true)
}
