package steps

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

func init() { define(plan.CheckRebootFlag, job.checkRebootFlag, brief, seeAgentLog) }

const (
	// debianRebootFlag is written by the packages of Debian and Ubuntu.
	debianRebootFlag = "/run/reboot-required"
	// packagesInterval is long because needs-restarting reads the whole package database.
	packagesInterval = 15 * time.Minute
)

// checkRebootFlag changes nothing and never fails. A system that cannot be asked gives a warning.
func (j job) checkRebootFlag(ctx context.Context) error {
	if !time.Now().Before(j.boot.askPackagesAt) {
		required, err := j.needsRestarting(ctx)
		warning := ""
		if err != nil {
			warning = fmt.Sprintf("management.reboot.whenRequired has no effect there: %.300s", err)
		}
		j.boot.warnings.Store(plan.CheckRebootFlag, warning)
		j.boot.packagesNeedReboot, j.boot.askPackagesAt = required, time.Now().Add(packagesInterval)
	}
	j.boot.rebootRequired.Store(j.boot.packagesNeedReboot || j.Host.Exists(debianRebootFlag))
	return nil
}

// needsRestarting asks a system of Red Hat's family. Its exit code is 1 for a reboot and for an error alike, so the words decide.
func (j job) needsRestarting(ctx context.Context) (bool, error) {
	has := func(program string) bool {
		_, err := j.Host.Programs.LookPath(program)
		return err == nil
	}
	args := []string{"LC_ALL=C", "needs-restarting", "-r"}
	switch {
	case has("apt-get"):
		return false, nil
	case !has("needs-restarting") && has("dnf"):
		args = []string{"LC_ALL=C", "dnf", "needs-restarting", "-r"}
	case !has("needs-restarting"):
		return false, fmt.Errorf("it has neither apt nor needs-restarting; install yum-utils, or have its updates write %s", debianRebootFlag)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	said, err := j.Host.Programs.Run(ctx, "env", args...)
	if strings.Contains(said, "Reboot is required") {
		return true, nil
	}
	return false, err
}
