package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func bothRanges(f file) any { return fmt.Sprint(f.Network.PodRanges(), " ", f.Network.SvcRanges()) }

func TestDualStackIsWrittenAsForKubeadm(t *testing.T) {
	for network, want := range map[string]outcome{
		"podCIDR: '10.244.0.0/16,fd00:1::/56', svcCIDR: '10.96.0.0/22, FD00:2:0::/108'": gives(bothRanges,
			"10.244.0.0/16,fd00:1::/56 10.96.0.0/22,fd00:2::/108"),
		"podCIDR: '10.244.0.0/16,fd00:1::/120'": gives(bothRanges, "10.244.0.0/16,fd00:1::/120 10.96.0.0/22,fd00:10:96::/112"),
		"podCIDR: 10.244.0.0/16, svcCIDR: '10.96.0.0/22,fd00:2::/124'": gives(bothRanges,
			"10.244.0.0/16,fd00:10:244::/56 10.96.0.0/22,fd00:2::/124", "6: spec.network.podCIDR: has no IPv6 range while svcCIDR has one"),
	} {
		f := parse(t, with("network: {"+network+"}"))
		want.check(t, f, f.Warnings)
		equal(t, "warnings", len(f.Warnings), len(want.warnings))

		printed, err := clusterfile.Render(plan.Spec{
			Name: "c", Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings,
			Hosts: []plan.Host{{Role: plan.Master, Address: "192.0.2.1"}},
		}, f)
		equal(t, "error", err, nil)
		equal(t, "the network that get prints", parse(t, string(printed)).Network, f.Network)
	}
}

func TestNetworksThatCannotWork(t *testing.T) {
	const pods, dual = "6: spec.network.podCIDR: ", "podCIDR: '10.244.0.0/16,fd00:1::/56'"
	const services, flags = "6: spec.network.svcCIDR: ", "7: spec.kubernetes.controllerManager.extraArgs.node-cidr-mask-size"
	for fields, want := range map[string]string{
		"{podCIDR: 'fd00:1::/56'}":                                                        pods + "has only IPv6",
		"{podCIDR: 'fd00:1::/56,10.244.0.0/16'}":                                          pods + "has IPv6 first",
		"{podCIDR: '10.244.0.0/16,10.245.0.0/16'}":                                        pods + "is not one range of each family",
		"{podCIDR: '10.244.0.0/16,fd00:1::/56,fd00:2::/56'}":                              pods + "is not one range of each family",
		"{podCIDR: ','}":                                                                  pods + "is not one range of each family",
		"{podCIDR: '10.244.0.0/16,fd00:1::'}":                                             pods + "is not a CIDR range",
		"{podCIDR: '10.244.0.0/16,fd00:1::1/56'}":                                         pods + "fd00:1::1/56 has host bits set",
		"{podCIDR: '10.244.0.0/16,fd00::/47'}":                                            pods + "fd00::/47 is larger than Kubernetes allows",
		"{podCIDR: '10.244.0.0/16,fd00::/121'}":                                           pods + "fd00::/121 is too small to give a /120",
		"{podCIDR: '10.244.0.0/16,fe80::/56'}":                                            pods + "fe80::/56 cannot be routed",
		"{podCIDR: '10.244.0.0/16,::ffff:10.1.0.0/112'}":                                  pods + "::ffff:10.1.0.0/112 cannot be routed",
		"{svcCIDR: '10.96.0.0/22,fd00:2::/107'}":                                          services + "fd00:2::/107 is larger than Kubernetes allows",
		"{svcCIDR: '10.96.0.0/22,fd00:2::/125'}":                                          services + "fd00:2::/125 is too small",
		"{" + dual + ", svcCIDR: '10.96.0.0/22,fd00:1::/112'}":                            services + "fd00:1::/112 overlaps podCIDR fd00:1::/56",
		"{" + dual + ", mtu: 1279}":                                                       "6: spec.network.mtu: is too small for IPv6",
		"{nodeCIDR: 'fd00:3::/64'}":                                                       "6: spec.network.nodeCIDR: IPv6 between hosts",
		"{proxyMode: none}":                                                               "6: spec.network.proxyMode: leaves nothing to serve Services",
		"{" + dual + "}\n  nodes: {ipList: ['fd00:1::5']}":                                "7: spec.nodes.ipList[0]: fd00:1::5 is inside podCIDR",
		"{" + dual + "}\n  " + shareFlag("node-cidr-mask-size"):                           flags + ": is not allowed with dual stack",
		"{" + dual + "}\n  " + shareFlag("node-cidr-mask-size-ipv6"):                      flags + "-ipv6: follows from podCIDR",
		"{plugin: none, proxyMode: none}\n  kubernetes: {kubeProxy: {extraArgs: {v: 2}}}": "7: spec.kubernetes.kubeProxy.extraArgs: has no effect",
	} {
		wantProblem(t, mistakes(t, with("network: "+fields)), want)
	}
	old := parse(t, strings.Replace(with("network: {"+dual+"}"), "v1.34.3", "v1.20.3", 1))
	wantProblem(t, old.Warnings, pods+"needs Kubernetes 1.21")
}

func shareFlag(name string) string {
	return "kubernetes: {controllerManager: {extraArgs: {" + name + ": 25}}}"
}

func TestRKEsDualStackSampleKeepsBothFamilies(t *testing.T) {
	const name = "rke/19-dualstack-inline-addons.yaml"
	text, _, err := clusterfile.Convert(name, []byte(readSample(t, name)), clusterfile.ConvertOptions{Installable: anyVersion})
	equal(t, "error", err, nil)
	// Its pod ranges have room for only two of its three hosts.
	equal(t, "ranges", bothRanges(parse(t, string(text))), "10.42.0.0/16,fd05::/104 192.168.30.0/24,fd03::/120")
}
