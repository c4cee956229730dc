package planner

import (
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Installed reports whether every addon has been applied, which is the last that an install writes to etcd.
func Installed(s fsm.State) bool {
	return s.APIOpen && lists.All(cluster{s}.allAddons(), func(a Addon) bool { return s.Addons[a.Name].Digest != "" })
}

// reportOffSite warns of an old copy too, since an upload that never ends does not fail.
func (r *view) reportOffSite(status *plan.Status) {
	settings, last := r.Spec.Backup, r.LastOffSite()
	if !settings.S3.On() {
		return
	}
	status.OffSite = plan.OffSiteStatus{Bucket: settings.S3.URL(), Archive: last.URL, Taken: last.Taken}
	if last.Taken.IsZero() {
		return
	}
	age := max(0, r.o.Now.Sub(last.Taken))
	status.OffSite.AgeSeconds = int64(age / time.Second)
	if settings.Interval > 0 && age > 2*settings.Interval {
		status.Warnings = append(status.Warnings, "the last good off-site backup is older than two intervals")
	}
}
