package plan

import "fmt"

// PodSecurityFile is where masters keep the API server's admission configuration.
// Each level has its own, so that a change of level is one of the API server's flags, and takes a rollout slot.
func PodSecurityFile(level string) string { return KubernetesDir + "/pod-security-" + level + ".yaml" }

// PodSecurityConfig makes a level the default of all namespaces but kube-system, which holds the addons.
func PodSecurityConfig(level string, image Image) string {
	const text = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/%s
    kind: PodSecurityConfiguration
    defaults: {enforce: %[2]s, audit: %[2]s, warn: %[2]s}
    exemptions: {namespaces: [kube-system]}
`
	if image.Before("1.25") {
		return fmt.Sprintf(text, "v1beta1", level)
	}
	return fmt.Sprintf(text, "v1", level)
}
