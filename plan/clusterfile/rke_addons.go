package clusterfile

import (
	"cmp"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

func (f *rkeFile) addons(top *section) {
	r := f.r
	f.dns(top.sub("dns"))

	monitoring := top.sub("monitoring")
	at := monitoring.take("provider")
	if f.builtIn(plan.MetricsServer, monitoring) && cmp.Or(r.text(at), "metrics-server") != "metrics-server" {
		r.warn(at, "is taken to mean metrics-server, as RKE took it", "write metrics-server or none")
	}
	if at := monitoring.take("replicas"); !at.blank() && r.text(at) != "1" {
		r.warn(at, "is left out: metrics-server has one replica here", doWithout)
	}
	monitoring.leaveOutRest("metrics-server has no such settings here", ownAddonRemedy)

	ingress := top.sub("ingress")
	if f.builtIn(plan.Ingress, ingress) {
		r.warn(ingress.take("provider"), ingressDiffers+"; it reads none of nginx's annotations", ownAddonRemedy)
		f.refuseOpenIngresses(ingress, top.take("addons"))
	}
	for _, usual := range [][2]string{{"http_port", "80"}, {"https_port", "443"}, {"network_mode", "hostPort"}} {
		if at := ingress.take(usual[0]); !at.blank() && r.text(at) != usual[1] {
			r.warn(at, "is left out: it is always "+usual[1], ownAddonRemedy)
		}
	}
	ingress.leaveOutRest("they are nginx's settings", ownAddonRemedy)

	if at := top.take("addons"); strings.TrimSpace(r.scalar(at)) != "" {
		f.add("manifests", at, r.inlineManifest(at, r.scalar(at)))
	}
	for _, item := range top.items("addons_include") {
		f.add("manifests", item, strings.TrimSpace(r.scalar(item)))
	}
}

const ownAddonRemedy = "to run your own, disable this addon and list yours under manifests or charts"

func (f *rkeFile) dns(given *section) {
	given.leaveOutUnless("provider", "coredns", "DNS is always CoreDNS", doWithout)
	for _, item := range given.items("upstreamnameservers") {
		f.in("dns").add("upstreams", item, f.r.text(item))
	}
	local := given.sub("nodelocal")
	f.in("dns", "nodeLocal").setText("ipAddress", local.take("ip_address"))
	local.leaveOut(
		"the cache runs on every host, at the highest priority",
		doWithout,
		"node_local_dns_priority_class_name",
		"node_selector",
		"update_strategy",
	)
	given.leaveOut("CoreDNS has no such setting here", doWithout,
		"reversecidrs", "stubdomains", "options", "node_selector", "tolerations", "update_strategy", "linear_autoscaler_params")
}

// builtIn enables an addon unless its provider is none, and reports whether it did.
func (f *rkeFile) builtIn(name string, given *section) bool {
	r, provider := f.r, given.take("provider")
	if strings.EqualFold(r.text(provider), "none") {
		return false
	}
	addon := f.in("addons", name)
	addon.set("enabled", provider, true)
	for _, e := range r.mapping(given.take("node_selector")).entries {
		addon.in("nodeSelector").set(e.key, e.value, r.text(e.value))
		f.selected[e.key] = true
	}
	for _, item := range given.items("tolerations") {
		fields, toleration := r.section(item), addon.addMapping("tolerations", place(item))
		for _, field := range []string{"key", "operator", "value", "effect", "tolerationSeconds"} {
			toleration.setText(field, fields.take(field))
		}
	}
	strategy := given.sub("update_strategy")
	addon.in("updateStrategy").setText("type", strategy.take("strategy"))
	rolling := strategy.sub("rollingUpdate")
	for _, field := range []string{"maxUnavailable", "maxSurge"} {
		addon.in("updateStrategy", "rollingUpdate").setText(field, rolling.take(field))
	}
	return true
}
