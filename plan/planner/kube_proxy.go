package planner

import (
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

const kubeProxyAddon = "kube-proxy"

var kubeProxyDaemonSet = plan.Object{Group: "apps", Kind: "DaemonSet", Namespace: "kube-system", Name: "kube-proxy"}

// addServiceProxy has a host wait for kube-proxy, or clear up after it. The latter waits for the pod to end, so it is planned only
// once the leader has deleted the DaemonSet: that comes after all addons, and those may be waiting for the hosts.
func (s cluster) addServiceProxy(b *builder) {
	if s.Spec.Network.RunsKubeProxy() {
		b.add(plan.AwaitServiceProxy)
		return
	}
	_, recorded := s.Addons[kubeProxyAddon]
	if !recorded && !slices.Contains(s.Orphans, kubeProxyDaemonSet) && !slices.Contains(s.Leftovers, kubeProxyDaemonSet) {
		b.add(plan.RemoveServiceProxy)
	}
}
