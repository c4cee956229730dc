package daemon

import (
	"context"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// NotifyReady tells systemd that the service is up, and then feeds its watchdog
// for as long as touch returns. A notice that is lost shows as systemd's own timeout.
func NotifyReady(ctx context.Context, touch func()) {
	_, _ = systemd.SdNotify(false, systemd.SdNotifyReady)
	limit, _ := systemd.SdWatchdogEnabled(false)
	if limit == 0 {
		return
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(limit / 4):
				touch()
				_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog)
			}
		}
	}()
}
