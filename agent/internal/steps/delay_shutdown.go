package steps

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.DelayShutdown, job.delayShutdown, brief, "see `journalctl -u systemd-logind` on the host")
}

const (
	// logindDelayFile sorts after unattended-upgrades-logind-maxdelay.conf, which outranks the kubelet's own file.
	logindDelayFile = "/etc/systemd/logind.conf.d/zz-sealer.conf"
	// kubeletDelayFile is written by a kubelet that finds logind's delay too short.
	kubeletDelayFile = "/etc/systemd/logind.conf.d/99-kubelet.conf"
	// locksInterval is how often the kubelet's lock is looked for, and lockTime how long the kubelet may take to get it.
	locksInterval, lockTime = 5 * time.Minute, time.Minute
)

// delayShutdown comes before the kubelet, which tries only once, as it starts, to take its lock from logind.
// Kubernetes works without that, so a logind that is missing or does not comply gives a warning.
func (j job) delayShutdown(ctx context.Context, seconds int64) error {
	if j.boot.shutdownDelay != seconds {
		if err := j.raiseLogindDelay(ctx, seconds); err != nil {
			return err
		}
		j.boot.shutdownDelay = seconds
	}
	if time.Now().Before(j.boot.askLocksAt) {
		return nil
	}
	kubelet, err := j.Host.Systemd.Process(ctx, units.Kubelet.Name)
	if err == nil && kubelet.Runs && kubelet.Age >= lockTime {
		j.checkShutdownLock(ctx)
	}
	return nil
}

// raiseLogindDelay leaves a longer delay as it is.
func (j job) raiseLogindDelay(ctx context.Context, seconds int64) error {
	if delay, known := j.logindDelay(ctx); !known || delay >= seconds {
		return nil
	}
	if err := j.Host.ClaimIfVacant(kubeletDelayFile); err != nil {
		return err
	}
	content := fmt.Sprintf("# Written by sealer. The kubelet needs this long to stop its pods.\n[Login]\nInhibitDelayMaxSec=%d\n", seconds)
	if err := j.Host.Write(host.File{Path: logindDelayFile, Mode: 0o644}, content); err != nil {
		return err
	}
	// A file that outranks ours brings each new agent here, so a refusal must not hold up the kubelet's step.
	if j.Host.Permit("have logind read "+logindDelayFile) == nil {
		j.reloadLogind(ctx, seconds)
	}
	return nil
}

// reloadLogind may fail. The kubelet then gets no lock, and checkShutdownLock says so.
func (j job) reloadLogind(ctx context.Context, seconds int64) {
	_, _ = j.Host.Programs.Run(ctx, "systemctl", "kill", "--signal=HUP", "systemd-logind.service")
	_ = await(ctx, func(ctx context.Context) error {
		if delay, _ := j.logindDelay(ctx); delay < seconds {
			return fmt.Errorf("logind waits for %d s", delay)
		}
		return nil
	})
}

func (j job) logindDelay(ctx context.Context) (seconds int64, known bool) {
	said, _ := j.Host.Programs.Run(ctx, "busctl", "get-property", // an error leaves nothing to scan
		"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager", "InhibitDelayMaxUSec")
	var microseconds uint64
	_, err := fmt.Sscanf(said, "t %d", &microseconds)
	return int64(microseconds / 1e6), err == nil
}

func (j job) checkShutdownLock(ctx context.Context) {
	warning, again := "", locksInterval
	if locks, _ := j.Host.Programs.Run(ctx, "systemd-inhibit", "--list"); !strings.Contains(locks, "kubelet") {
		warning, again = "a shutdown would not stop its pods in order, as its kubelet holds no lock of logind's; "+
			"see `journalctl -u kubelet | grep -i shutdown` there, and then `sealer-seed restart kubelet HOST`; "+
			"for hosts without logind, set shutdownGracePeriod: 0s in kubernetes.kubelet.config", lockTime
	}
	j.boot.warnings.Store(plan.DelayShutdown, warning)
	j.boot.askLocksAt = time.Now().Add(again)
}
