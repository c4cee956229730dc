package planner

import (
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// networkPolicyAddons has the hosts' rights to watch policies, for as long as they enforce them.
func networkPolicyAddons(s plan.Spec) []Addon {
	if !s.Network.Policy {
		return nil
	}
	return []Addon{{Name: "network.policy", Kind: NetworkPolicyAddon, Digest: values.DigestOf(s.Agents)}}
}

// NetworkWeakenings is Weakenings for the network.
func NetworkWeakenings(before, next plan.Network) []string {
	if before.Policy && !next.Policy {
		return []string{"turn network.policy off, and leave every NetworkPolicy without effect"}
	}
	return nil
}
