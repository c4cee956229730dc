package plan

import "fmt"

// MayRunOnContainerd refuses a containerd that the kubelet of this Kubernetes cannot talk to.
func MayRunOnContainerd(kubernetes, containerd string) error {
	switch {
	case Before(containerd, "1.6"):
		return fmt.Errorf("containerd %s is too old, and Kubernetes needs 1.6 or later", containerd)
	case Before(kubernetes, "1.23") && containerd != "" && !Before(containerd, "2.0"):
		return fmt.Errorf("containerd %s has no CRI v1alpha2, so Kubernetes %s needs containerd 1.6 or 1.7", containerd, kubernetes)
	}
	return nil
}

// RecommendedContainerd is the oldest that containerd's RELEASES.md lists for a Kubernetes that has outgrown 1.6.
func RecommendedContainerd(kubernetes string) string {
	switch {
	case kubernetes == "" || Before(kubernetes, "1.35"):
		return "1.6"
	case Before(kubernetes, "1.36"):
		return "1.7.28"
	}
	return "2.2"
}
