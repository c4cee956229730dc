package clusterfile

import "github.com/sealer-seed/sealer/plan"

// readProfile comes before the components, some of whose defaults it changes.
func (r *reader) readProfile(v value) {
	if r.oneOf(v, "none", plan.ProfileCIS) == plan.ProfileCIS {
		r.profile = plan.ProfileCIS
		r.needs(v, 23)
	}
}

// auditLog reads that field of the API server's.
func (r *reader) auditLog(api mapping) bool {
	return r.flag(api.get("auditLog"), r.profile == plan.ProfileCIS)
}

// applyProfile leaves Pod Security to a file that gives a level, or its own admission configuration.
func (r *reader) applyProfile(k *plan.Kubernetes, api mapping) {
	k.Profile = r.profile
	_, own := k.APIServer.Args["admission-control-config-file"]
	if k.CIS() && !api.get("podSecurity").given() && !own {
		k.PodSecurity = "restricted"
	}
}

// renderPodSecurity spells out the level that the profile would otherwise raise.
func renderPodSecurity(k plan.Kubernetes) string {
	if k.CIS() && k.PodSecurity == "" {
		return podSecurityLevels[0]
	}
	return k.PodSecurity
}
