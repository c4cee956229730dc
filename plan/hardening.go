package plan

import "cmp"

// ProfileCIS is the Kubernetes.Profile that follows the CIS Kubernetes Benchmark.
const ProfileCIS = "cis"

// EtcdUserDir holds, below their own paths, copies of the files that etcd reads when it does not run as root.
const EtcdUserDir = KubernetesDir + "/etcd-user"

// EventRateLimit is the configuration of that admission plugin under ProfileCIS. It stops only a flood of events.
const EventRateLimit = "{apiVersion: eventratelimit.admission.k8s.io/v1alpha1, kind: Configuration, " +
	"limits: [{type: Server, qps: 5000, burst: 20000}]}"

// CIS reports whether the profile is ProfileCIS.
func (k Kubernetes) CIS() bool { return k.Profile == ProfileCIS }

// Admission is what the installer's own admission configuration holds. With the zero value there is none.
type Admission struct {
	PodSecurity  string
	LimitsEvents bool
}

// Admission leaves both plugins to the operator's own configuration, if there is one.
func (k Kubernetes) Admission() Admission {
	_, own := k.APIServer.Args["admission-control-config-file"]
	return Admission{PodSecurity: k.PodSecurity, LimitsEvents: k.CIS() && !own}
}

// File is where masters keep it. Each content has its own, so that a change is one of the API server's flags, and takes a rollout slot.
func (a Admission) File() string {
	if !a.LimitsEvents {
		return PodSecurityFile(a.PodSecurity)
	}
	return KubernetesDir + "/admission-cis-" + cmp.Or(a.PodSecurity, "privileged") + ".yaml"
}

// Config is the content of File.
func (a Admission) Config(image Image) string {
	text := PodSecurityConfig(cmp.Or(a.PodSecurity, "privileged"), image)
	if a.LimitsEvents {
		text += "- name: EventRateLimit\n  configuration: " + EventRateLimit + "\n"
	}
	return text
}
