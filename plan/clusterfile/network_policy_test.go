package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestNetworkPolicyIsOnWithFlannel(t *testing.T) {
	for typed, want := range map[string]bool{
		"{}": true, "{policy: true}": true, "{policy: false}": false, "{plugin: none}": false, "{plugin: none, policy: false}": false,
	} {
		f := parse(t, with("network: "+typed))
		equal(t, typed, f.Network.Policy, want)
		master := plan.Host{Role: plan.Master, Address: "192.0.2.1"}
		text, err := clusterfile.Render(
			plan.Spec{Name: f.Name, Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings, Hosts: []plan.Host{master}}, f)
		equal(t, "error", err, nil)
		equal(t, typed+" as get prints it", parse(t, string(text)).Network, f.Network)
	}
	equal(t, "flannel stays beside an image's network", parse(t, with("network: {policy: true}")).PluginChosen, true)
	_, err := clusterfile.Parse("Clusterfile", []byte(with("network: {plugin: none, policy: true}")))
	if err == nil || !strings.Contains(err.Error(), "spec.network.policy: applies only to plugin: flannel") {
		t.Errorf("got %v", err)
	}
}

func TestConvertWarnsOnlyWherePoliciesWillActOtherwise(t *testing.T) {
	const rke = oneNode + "kubernetes_version: v1.34.3-rancher1-1\n"
	const gke = "zone: europe-west1-b\ncluster:\n  name: shop\n  initialNodeCount: 1\n  initialClusterVersion: 1.34.3\n"
	for text, want := range map[string]string{
		rke:                                       "",
		rke + "network: {plugin: canal}":          "",
		rke + "network: {plugin: calico}":         "none of calico's own kinds",
		rke + "network: {plugin: flannel}":        "RKE's flannel ignored it",
		gke + "  networkPolicy: {enabled: true}":  "",
		gke + "  networkPolicy: {enabled: false}": "NetworkPolicy is enforced here",
	} {
		f, warnings := convert(t, text, clusterfile.ConvertOptions{})
		said := fmt.Sprint(warnings)
		if !f.Network.Policy || !strings.Contains(said, want) || strings.Contains(said, "etworkPolicy") != (want != "") {
			t.Errorf("%s\ngives the policy %t, and %s", text, f.Network.Policy, said)
		}
	}
}
