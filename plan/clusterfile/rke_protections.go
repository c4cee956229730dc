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
