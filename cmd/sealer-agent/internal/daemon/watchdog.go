package daemon

import (
	"context"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/sealer-seed/sealer/internal/sleep"
)

// NotifyReady tells systemd that the service is up, and then feeds its watchdog
// for as long as checkLocks returns. A notice that is lost shows as systemd's own timeout.
func NotifyReady(ctx context.Context, checkLocks func()) {
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady)
	limit, _ := systemd.SdWatchdogEnabled(false)
	if limit == 0 {
		return
	}
	go func() {
		for sleep.For(ctx, limit/4) {
			checkLocks()
			_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog)
		}
	}()
}
