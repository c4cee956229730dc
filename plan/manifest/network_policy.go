package manifest

import "github.com/sealer-seed/sealer/plan"

// NetworkPolicy renders the rights that hosts need to enforce it.
func NetworkPolicy() ([]*Object, error) {
	return load("networkPolicy", "${NAME}", plan.NetworkPolicyRole, "${GROUP}", plan.PodNetworkGroup)
}
