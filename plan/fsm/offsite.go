package fsm

import "github.com/sealer-seed/sealer/plan"

// RecordOffSite records the newest good off-site backup.
type RecordOffSite plan.OffSiteCopy

func (c RecordOffSite) apply(s State) (State, error) {
	s.OffSite = plan.OffSiteCopy(c)
	return s, nil
}

// LastOffSite is zero unless the newest good copy is in the bucket and folder that the spec has now.
func (s State) LastOffSite() plan.OffSiteCopy {
	if s.OffSite.Place != s.Spec.Backup.S3.Place() {
		return plan.OffSiteCopy{}
	}
	return s.OffSite
}
