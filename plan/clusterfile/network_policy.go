package clusterfile

import "github.com/sealer-seed/sealer/plan"

func (r *reader) networkPolicy(n *network, v value) {
	wanted := r.flag(v, true)
	n.Policy = wanted && n.Plugin != plan.PluginNone
	if !wanted || !v.given() {
		return
	}
	// Flannel then no longer gives way to an image's own network, which may enforce nothing.
	n.pluginChosen = true
	if n.Plugin == plan.PluginNone {
		r.fail(v, "applies only to plugin: flannel", "remove it, and have your own network plugin enforce NetworkPolicy")
	}
}

// networkPolicy warns only of a cluster that says it ignores policies. One that is silent may have Dataplane V2, which enforces them.
func (g *gkeCluster) networkPolicy(policy value) {
	if enabled := g.r.mapping(policy).get("enabled"); !g.r.flag(enabled, true) {
		g.r.warn(enabled, "is left out: NetworkPolicy is enforced here", "to ignore it, write network.policy: false")
	}
}
