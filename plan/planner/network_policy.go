package planner

import "github.com/sealer-seed/sealer/plan"

// NetworkWeakenings is Weakenings for the network.
func NetworkWeakenings(before, next plan.Network) []string {
	if before.Policy && !next.Policy {
		return []string{"turn network.policy off, and leave every NetworkPolicy without effect"}
	}
	return nil
}
