package clusterfile

import (
	"regexp"
	"strings"
)

// This file keeps a hardened RKE file from becoming an open cluster unnoticed.

// refuseLoss fails on each of these fields that asks for something.
func (s *section) refuseLoss(why, instead string, names ...string) {
	for _, name := range names {
		if v := s.take(name); !v.blank() {
			s.r.failOnLoss(v, why, instead)
		}
	}
}

func (r *reader) failOnLoss(at value, why, instead string) {
	r.fail(at, "is a protection that would be lost: "+why, "take it out of this file, and then "+instead)
}

// admission carries over the default level of Pod Security. Its sources come in rising order of rank.
func (f *rkeFile) admission(api *section) {
	r := f.r
	var level string
	var from value
	if at := api.take("pod_security_policy"); r.flag(at, false) {
		level, from = "baseline", at
		r.warn(
			at,
			"becomes podSecurity: baseline, since Kubernetes no longer has PodSecurityPolicy",
			"write restricted if your policies were stricter, and label the namespaces that need more",
		)
	}
	if at := api.take("pod_security_configuration"); at.given() {
		if chosen := r.oneOf(at, podSecurityLevels...); level == "" || chosen != podSecurityLevels[0] {
			level, from = chosen, at
		}
	}
	for _, item := range r.items(r.mapping(api.take("admission_configuration")).get("plugins")) {
		plugin := r.mapping(item)
		if plugin.text("name") != "PodSecurity" || !plugin.get("configuration").given() {
			r.failOnLoss(item, "only PodSecurity's inline configuration is carried over", ownFile)
			continue
		}
		configuration := r.mapping(plugin.get("configuration"))
		from = r.mapping(configuration.get("defaults")).get("enforce")
		level = r.oneOf(from, podSecurityLevels...)
		r.warn(
			item,
			"keeps only the level that it enforces, at its latest version, and only kube-system is exempt",
			"label the namespaces that need another level",
		)
	}
	if level != "" && level != podSecurityLevels[0] {
		f.in("kubernetes", "apiServer").set("podSecurity", from, level)
	}
	if at := api.take("event_rate_limit"); r.flag(r.mapping(at).get("enabled"), false) {
		r.failOnLoss(at, "no file is written for EventRateLimit", ownFile)
	}
}

const nginxGuards = `(global-)?auth-|(white|allow|deny)list-source-range|block-|enable-modsecurity|enable-owasp`

var (
	nginxGuardOption     = regexp.MustCompile(`^(` + nginxGuards + `)`)
	nginxGuardAnnotation = regexp.MustCompile(`ingress\.kubernetes\.io/(` + nginxGuards + `)`)
)

// refuseOpenIngresses finds the logins and address lists of nginx, without which Traefik would serve the same Ingresses.
func (f *rkeFile) refuseOpenIngresses(ingress *section, addons value) {
	const why, instead = "Traefik would serve Ingresses without nginx's logins and address lists", "guard them in Traefik's way; or set ingress.provider: none, and bring your own nginx"
	for _, e := range f.r.mapping(ingress.get("options")).entries {
		if nginxGuardOption.MatchString(strings.ToLower(e.key)) && !e.blank() {
			f.r.failOnLoss(e.value, why, instead)
		}
	}
	if nginxGuardAnnotation.MatchString(f.r.scalar(addons)) {
		f.r.fail(addons, "holds a protection that would be lost: "+why, "take those annotations out, and "+instead)
	}
}
