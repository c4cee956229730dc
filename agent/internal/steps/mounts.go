package steps

import (
	"context"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.CheckMounts, job.checkMounts, brief,
		"mount it; or, if the data is gone for good or has moved, remove "+plan.MountsFile+" on the host")
	define(plan.RecordMounts, job.recordMounts, brief, seeAgentLog)
}

// checkMounts comes before every step that writes data, or that would take an empty directory for a loss.
func (j job) checkMounts(context.Context) error { return j.Host.CheckMounts(j.plan.DataDirs()...) }

// recordMounts also keeps containerd and the kubelet from starting without those mounts, whether or not the agent runs.
func (j job) recordMounts(ctx context.Context) error {
	points, err := j.Host.RecordMounts(j.plan.DataDirs()...)
	if err != nil {
		return err
	}
	var content string
	if len(points) > 0 {
		// Older releases of systemd search no PATH.
		program, err := j.Host.Programs.LookPath("mountpoint")
		if err != nil {
			return err
		}
		content = mountGuard(program, points)
	}
	changed := false
	for _, unit := range []units.Unit{units.Containerd, units.Kubelet} {
		dropIn := host.File{Path: unit.Path() + ".d/10-sealer-mounts.conf", Mode: 0o644}
		if !j.Host.Owns(unit.Path()) {
			continue
		}
		switch {
		case content == "" && j.Host.Exists(dropIn.Path):
			changed, err = true, j.Host.Remove(dropIn.Path)
		case content != "" && !j.Host.Matches(dropIn, image.DigestOf([]byte(content))):
			changed, err = true, j.Host.Write(dropIn, content)
		}
		if err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	return j.Host.Systemd.Reload(ctx)
}

// mountGuard fails the start of a unit, which systemd then tries again until the mounts are there.
func mountGuard(program string, points []string) string {
	text := "# Written by sealer. This service must not fill a directory whose disk is not mounted.\n[Service]\n"
	for _, point := range points {
		text += "ExecStartPre=" + program + " " + strings.NewReplacer("%", "%%", "$", "$$").Replace(strconv.Quote(point)) + "\n"
	}
	return text
}
