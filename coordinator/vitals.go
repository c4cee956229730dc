package coordinator

import (
	"os"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// Vitals is how the cluster fares, as one master sees it.
type Vitals struct {
	// Quorum means that this member knows a leader.
	Quorum bool
	// Status is set on the leader only.
	Status *plan.Status
	// BackupInterval is zero for no schedule, and LastBackup while this master keeps no archive.
	BackupInterval time.Duration
	LastBackup     time.Time
	// HasBucket means that the spec has backup.s3. LastOffSite is zero before the first good copy there.
	HasBucket   bool
	LastOffSite time.Time
	// OffSiteFailing is known on the leader only.
	OffSiteFailing bool
}

// Vitals asks no other host.
func (c *Coordinator) Vitals() Vitals {
	state := c.lastKnown().State
	spec := state.Spec
	_, leader := c.raft.LeaderWithID()
	v := Vitals{Quorum: leader != "", BackupInterval: spec.Backup.Interval}
	v.HasBucket, v.LastOffSite = spec.Backup.S3.On(), state.LastOffSite().Taken
	if t := c.leading(); t != nil {
		v.OffSiteFailing = t.controllerConditions.read()[plan.OffSiteBackup] != ""
		_, summary := t.summarize()
		v.Status = &summary
	}
	for _, kind := range []string{onSchedule, beforeUpgrade} {
		kept, _, _ := c.archives(spec, kind) // one that cannot be listed cannot be counted on
		for _, path := range kept {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(v.LastBackup) {
				v.LastBackup = info.ModTime()
			}
		}
	}
	return v
}
