//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// BootLog has a line for each boot of a host since SurviveReboots.
const BootLog = "/var/log/lab-boots"

// ownBootID gives each later boot of a container an ID of its own, where it would read the shared kernel's.
// It first makes sure that the container lacks CAP_SYS_BOOT, so that its systemd can only exit.
const ownBootID = `
test $((0x$(awk '/^CapBnd/ { print $2 }' /proc/1/status) >> 22 & 1)) = 0
touch "$1"
cat >/etc/systemd/system/lab-boot-id.service <<UNIT
[Unit]
DefaultDependencies=no
Before=sysinit.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -ec 'cd /proc/sys/kernel/random; tee -a $1 <uuid >/run/lab-boot-id; mount --bind /run/lab-boot-id boot_id'
[Install]
WantedBy=sysinit.target
UNIT
systemctl enable lab-boot-id.service 2>&1`

// SurviveReboots makes a container behave as a server does after `systemctl reboot`: it starts again, with a new boot ID.
// Until stop is called, it does so after PowerOff too.
func (h *Host) SurviveReboots(ctx context.Context) (stop func() error, _ error) {
	if h.machine != nil || h.engine != nil {
		return nil, errors.New(h.Name + " is no container of the lab's engine")
	}
	if _, err := h.Exec(ctx, nil, "sh", "-ec", ownBootID, "sh", BootLog); err != nil {
		return nil, fmt.Errorf("give %s its own boot ID: %w", h.Name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			if err = awaitExit(ctx, h.Name); err == nil {
				err = h.PowerOn(ctx)
			}
		}
		if ctx.Err() != nil {
			err = nil
		}
		ended <- err
	}()
	return sync.OnceValue(func() error {
		cancel()
		return <-ended
	}), nil
}
