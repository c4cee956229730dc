package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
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
	if at := monitoring.take("replicas"); at.given() && r.text(at) != "1" {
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

	f.manifests(top)
}

// hasContent matches YAML that is more than comments and separators.
var hasContent = regexp.MustCompile(`(?m)^\s*([^\s#-]|-[^-])`)

// manifests also notes which of RKE's role labels they may select by. Those that are not inline may use any.
func (f *rkeFile) manifests(top *section) {
	r, at, included := f.r, top.take("addons"), top.items("addons_include")
	text := r.scalar(at)
	if hasContent.MatchString(text) {
		f.add("manifests", at, r.inlineManifest(at, text))
	}
	listed := map[string]bool{}
	for _, item := range included {
		if source := strings.TrimSpace(r.scalar(item)); !listed[source] {
			listed[source] = true
			f.add("manifests", item, source)
		}
	}
	for _, role := range rkeRoles {
		if label := plan.RoleLabel + role; len(included) > 0 || strings.Contains(text, label) {
			f.selected[label] = true
		}
	}
	if strings.Contains(text, plan.RoleLabel+"controlplane") && !strings.Contains(text, plan.RoleLabel+"control-plane") {
		r.warn(at, "names RKE's role controlplane, and the masters' taint here is "+plan.RoleLabel+"control-plane",
			"have pods that are to run there tolerate it")
	}
}

const ownAddonRemedy = "to run your own, disable this addon and list yours under manifests or charts"

func (f *rkeFile) dns(given *section) {
	given.leaveOutUnless("provider", "coredns", "DNS is always CoreDNS", doWithout)
	for _, item := range given.items("upstreamnameservers") {
		f.in("dns").add("upstreams", item, f.r.text(trimmed(item)))
	}
	local := given.sub("nodelocal")
	if f.r.target.Before(nodeLocalSince) {
		local.leaveOut(fmt.Sprint("dns.nodeLocal needs Kubernetes 1.", nodeLocalSince), "to keep it, give a newer --image", "ip_address")
	} else {
		f.in("dns", "nodeLocal").setText("ipAddress", trimmed(local.take("ip_address")))
	}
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
