package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/ssh"
)

const bootTimeout = 5 * time.Minute

// pauseAfter is the wait before another login to a host that may be booting. Since OpenSSH 9.8, sshd
// holds each refused login against its source for 5 s, and shuts out a source whose penalties add up.
func pauseAfter(err error) time.Duration {
	if errors.Is(err, ssh.ErrUnreachable) {
		return time.Second
	}
	return 6 * time.Second
}

// awaitBoot waits for those that are reached directly, and only then for those behind them,
// so that a bastion which is still booting is not tried once for each host.
func (hosts Hosts) awaitBoot(ctx context.Context) error {
	booting := hosts.Where(func(h *Host) bool { return h.ReadyFile != "" && !h.Surplus && !h.Stopped })
	direct := booting.Where(func(h *Host) bool { return h.Via == nil })
	giveUp := time.Now().Add(bootTimeout)
	for _, stage := range []Hosts{direct, booting.Without(direct...)} {
		if err := stage.Each(func(h *Host) error { return h.awaitBoot(ctx, giveUp) }); err != nil {
			return err
		}
	}
	return nil
}

// awaitBoot also outwaits a login that fails, as the first boot may still be making the user.
func (h *Host) awaitBoot(ctx context.Context, giveUp time.Time) error {
	const script = `[ -x "$2" ] || { timeout 20 sh -c 'until [ -e "$0" ]; do sleep 0.2; done' "$1" && cat "$1"; }`
	for {
		said, err := h.Script(ctx, script, h.ReadyFile, plan.AgentBinary)
		switch {
		case err == nil && len(said) > 0:
			return fmt.Errorf("%s: %s; delete that instance, and apply again", h.Name, bytes.TrimSpace(said))
		// The probe that follows names one that stays out of reach.
		case err == nil || time.Now().After(giveUp):
			return nil
		case !sleep.For(ctx, pauseAfter(err)):
			return context.Cause(ctx)
		}
	}
}
