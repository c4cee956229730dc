package preflight

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// needs says what the spec asks of a new host.
func needs(h *fleet.Host, spec plan.Spec) api.PreflightRequest {
	entry := plan.Host{Labels: h.Labels, Pool: h.Pool, Kubelet: h.Kubelet}
	return api.PreflightRequest{
		Role: h.Role, Network: spec.Network, DataRoot: spec.DataRoot, Kubernetes: spec.Image.Kubernetes, ImageBytes: spec.Image.Size,
		InternalAddress: h.InternalAddress, DialledAddress: h.RemoteIP(), NodeName: h.NodeName,
		IngressPorts: ingressPorts(spec, h.Role, spec.LabelsOf(entry)), EvictionHard: evictionHard(spec.KubernetesOn(entry)),
		RunsScripts: spec.Image.Rootfs != "" && (h.Role == plan.Master || len(spec.Scripts) > 0),
	}
}

// newNeeds asks only about what is new on an installed host: the ports of an ingress that runs there already are rightly taken.
func newNeeds(h *fleet.Host, committed, next plan.Spec) (request api.PreflightRequest, due bool) {
	request.Installed = true
	if ingressPorts(committed, h.Entry.Role, committed.LabelsOf(h.Entry)) == nil {
		request.IngressPorts = ingressPorts(next, h.Role, next.LabelsOf(plan.Host{Labels: h.Labels, Pool: h.Pool}))
	}
	if mode := next.Network.ProxyMode; mode == "ipvs" && mode != committed.Network.ProxyMode {
		request.Network.ProxyMode = mode
	}
	request.Network.Policy = next.Network.Policy && !committed.Network.Policy
	return request, request.IngressPorts != nil || request.Network.ProxyMode != "" || request.Network.Policy
}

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
	thresholds := lists.Map(slices.Sorted(maps.Keys(bySignal)), func(signal string) string { return signal + "<" + bySignal[signal] })
	return strings.Join(thresholds, ",")
}
