package progress

import (
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// offSiteLine starts with a line break, and is empty for a cluster with no bucket.
func offSiteLine(s plan.OffSiteStatus) string {
	switch {
	case s.Bucket == "":
		return ""
	case s.Archive == "":
		return "\noff-site backup: none yet in " + s.Bucket
	}
	return fmt.Sprintf("\noff-site backup: %s old, %s", time.Duration(s.AgeSeconds)*time.Second, s.Archive)
}
