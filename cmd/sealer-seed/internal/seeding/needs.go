package seeding

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// ingressPorts gives the host ports that the built-in ingress would take from a host with these labels.
func ingressPorts(spec plan.Spec, role plan.Role, labels map[string]string) []int {
	placement, enabled := spec.BuiltIns[plan.Ingress]
	if !enabled || (role == plan.Master && !spec.MastersSchedulable && len(placement.Tolerations) == 0) {
		return nil
	}
	for key, value := range placement.NodeSelector {
		// Kubernetes sets its own labels, so any host may come to have them.
		if have, set := labels[key]; have != value && (set || !strings.HasPrefix(key, "kubernetes.io/")) {
			return nil
		}
	}
	return []int{80, 443}
}

// evictionHard gives the operator's thresholds in the form of the kubelet's flag, which outranks its file.
func evictionHard(k plan.Kubernetes) string {
	if flag := k.Kubelet.Args["eviction-hard"]; flag != "" {
		return flag
	}
	var bySignal map[string]string
	_ = json.Unmarshal(k.Kubeadm.Kubelet["evictionHard"], &bySignal) // it may not be set
	var thresholds []string
	for _, signal := range slices.Sorted(maps.Keys(bySignal)) {
		thresholds = append(thresholds, signal+"<"+bySignal[signal])
	}
	return strings.Join(thresholds, ",")
}
