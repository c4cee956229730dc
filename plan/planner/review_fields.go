package planner

import (
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// changedFields has none for a new cluster, whose Clusterfile says it all.
func changedFields(committed, next plan.Spec) []clusterfile.FieldChange {
	if len(committed.Hosts) == 0 {
		return nil
	}
	return clusterfile.Changes(committed, next)
}

// declared is the settings less what the seed makes of them.
func declared(s plan.Spec) plan.Settings {
	s.Rendered, s.Trust.Signature = plan.Rendered{}, plan.Signature{}
	return s.Settings
}
