package clusterfile

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
)

// This file carries over the fields of Rancher's hardening guide.

// rkeSiteDir takes the files that RKE made from its fields.
const rkeSiteDir = plan.KubernetesDir + "/site"

// etcdUser chooses the profile, without which etcd runs as root.
func (f *rkeFile) etcdUser(etcd *section) {
	uid, gid := etcd.take("uid"), etcd.take("gid")
	at := uid
	if at.blank() {
		at = gid
	}
	if at.blank() {
		return
	}
	f.set("profile", at, plan.ProfileCIS)
	f.r.warn(at, "becomes profile: cis, under which etcd runs as each master's user etcd, whatever its IDs",
		"see docs/cis.md for what else the profile sets")
}

// rkeAdmission is what RKE would have put in the API server's admission configuration.
type rkeAdmission struct {
	level   string
	levelAt value
	// podSecurity and eventLimit are the inline configurations of those plugins.
	podSecurity, eventLimit value
	// limitsAt is given if EventRateLimit is enabled.
	limitsAt value
}

// readAdmission takes the sources of each plugin's settings in rising order of rank.
func (f *rkeFile) readAdmission(api *section) (a rkeAdmission) {
	r := f.r
	if at := api.take("pod_security_policy"); r.flag(at, false) {
		a.level, a.levelAt = "baseline", at
		r.warn(at, "becomes podSecurity: baseline, since Kubernetes no longer has PodSecurityPolicy",
			"write restricted if your policies were stricter, and label the namespaces that need more")
	}
	if at := api.take("pod_security_configuration"); at.given() {
		if chosen := r.oneOf(at, podSecurityLevels...); a.level == "" || chosen != podSecurityLevels[0] {
			a.level, a.levelAt = chosen, at
		}
	}
	limit := api.sub("event_rate_limit")
	enabled, configuration := limit.take("enabled"), limit.take("configuration")
	if r.flag(enabled, false) {
		a.limitsAt, a.eventLimit = enabled, configuration
	}
	for _, item := range r.items(r.mapping(api.take("admission_configuration")).get("plugins")) {
		plugin := r.mapping(item)
		switch name, inline := plugin.text("name"), plugin.get("configuration"); {
		case name == "PodSecurity" && inline.given():
			a.podSecurity, a.levelAt = inline, r.mapping(r.mapping(inline).get("defaults")).get("enforce")
			a.level = r.oneOf(a.levelAt, podSecurityLevels...)
		case name == "EventRateLimit" && inline.given():
			a.limitsAt, a.eventLimit = item, inline
		default:
			r.failOnLoss(item, "only the inline configurations of PodSecurity and EventRateLimit are carried over", ownFile)
		}
	}
	a.level = cmp.Or(a.level, podSecurityLevels[0])
	return a
}

// admission comes after the flags. It writes a file only for what podSecurity and the profile cannot say.
func (f *rkeFile) admission(api *section) {
	a, profile := f.readAdmission(api), f.get("profile").given()
	ownFlag := f.in("kubernetes", "apiServer", "extraArgs").get("admission-control-config-file").given()
	exempts := !f.r.mapping(a.podSecurity).get("exemptions").empty()
	limits := a.limitsAt.given()
	if !ownFlag && (exempts || !a.eventLimit.empty() || (limits && !profile)) {
		f.admissionFile(a)
	} else {
		f.podSecurityLevel(a, profile)
	}
	if limits {
		f.enablePlugin(a.limitsAt, "EventRateLimit")
	}
}

// podSecurityLevel also writes out Kubernetes' own level, if the profile would raise it.
func (f *rkeFile) podSecurityLevel(a rkeAdmission, profile bool) {
	if a.podSecurity.given() {
		f.r.warn(a.podSecurity, "keeps only the level that it enforces, at its latest version, and only kube-system is exempt",
			"label the namespaces that need another level")
	}
	if a.level != podSecurityLevels[0] || profile {
		f.in("kubernetes", "apiServer").set("podSecurity", a.levelAt, a.level)
	}
}

func (f *rkeFile) admissionFile(a rkeAdmission) {
	var plugins []object
	from := a.limitsAt
	if a.podSecurity.given() || a.level != podSecurityLevels[0] {
		from = a.levelAt
		f.r.needs(from, 23)
		plugins = append(plugins, object{"name": "PodSecurity", "configuration": f.podSecurityConfiguration(a)})
	}
	if a.limitsAt.given() {
		var usual object
		_ = yaml.Unmarshal([]byte(plan.EventRateLimit), &usual) // it is a constant, and RKE's default too
		if !a.eventLimit.empty() {
			usual["limits"] = f.document(a.eventLimit, "limits")["limits"]
		}
		plugins = append(plugins, object{"name": "EventRateLimit", "configuration": usual})
	}
	f.apiServerFile("admission-control-config-file", "admission.yaml", from,
		object{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins})
}

// podSecurityConfiguration exempts kube-system, which holds the addons.
func (f *rkeFile) podSecurityConfiguration(a rkeAdmission) object {
	configuration := object{"defaults": object{"enforce": a.level, "audit": a.level, "warn": a.level}}
	if a.podSecurity.given() {
		configuration = f.document(a.podSecurity)
	}
	configuration["apiVersion"], configuration["kind"] = "pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration"
	if f.r.target.Before(25) {
		configuration["apiVersion"] = "pod-security.admission.config.k8s.io/v1beta1"
	}
	exemptions, _ := configuration["exemptions"].(object)
	namespaces, _ := exemptions["namespaces"].([]any)
	if !slices.Contains(namespaces, any("kube-system")) {
		put(&exemptions, "namespaces", any(append(namespaces, "kube-system")))
		configuration["exemptions"] = exemptions
		if a.podSecurity.given() {
			f.r.warn(a.podSecurity, "also exempts kube-system, where the addons run", "keep your own pods out of that namespace")
		}
	}
	return configuration
}

func (f *rkeFile) auditPolicy(at value) {
	if at.blank() {
		return
	}
	policy := f.document(at, "rules")
	policy["apiVersion"], policy["kind"] = "audit.k8s.io/v1", "Policy"
	f.apiServerFile("audit-policy-file", "audit-policy.yaml", at, policy)
}

// document reads one of Kubernetes' own, with the lists without which the API server does not start.
func (f *rkeFile) document(at value, lists ...string) object {
	fields := object{}
	if f.r.mapping(at).malformed {
		return fields
	}
	if at.node.Decode(&fields) != nil {
		f.r.fail(at, "cannot be read", "write it as Kubernetes' documentation does, with no key twice")
	}
	for _, name := range lists {
		if items, _ := fields[name].([]any); len(items) == 0 {
			f.r.fail(at, "has no list of "+name, "give one, or take this field out")
		}
	}
	return fields
}

// apiServerFile lists a file for the masters, and names it in a flag.
func (f *rkeFile) apiServerFile(flag, name string, from value, document object) {
	text, err := yaml.Marshal(document)
	if err != nil {
		f.r.fail(from, "cannot be written as a file", "write it as Kubernetes' documentation does")
	}
	file := f.addMapping("files", place(from))
	file.set("path", from, rkeSiteDir+"/"+name)
	file.add("roles", from, string(plan.Master))
	file.set("content", from, string(text))
	f.setFlag("apiServer", flag, from, rkeSiteDir+"/"+name)
}

// enablePlugin comes after the flags, since one of them may replace the list.
func (f *rkeFile) enablePlugin(from value, name string) {
	args, plugins := f.in("kubernetes", "apiServer", "extraArgs"), []string{"NodeRestriction"}
	if given := args.remove("enable-admission-plugins"); given.given() {
		plugins = commaList(given.node.Value)
	}
	if !slices.Contains(plugins, name) {
		plugins = append(plugins, name)
	}
	args.set("enable-admission-plugins", from, strings.Join(plugins, ","))
}

// kernelDefaults names the one step of the guide, on the hosts, without which a converted cluster does not start.
func (f *rkeFile) kernelDefaults() {
	if at := f.in("kubernetes", "kubelet", "extraArgs").get("protect-kernel-defaults"); at.given() && at.node.Value != "false" {
		f.r.warn(at, "keeps the kubelet from starting on a host that lacks the sysctls of Rancher's guide",
			"set them on each host first, or remove it")
	}
}
