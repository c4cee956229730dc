package seeding

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// This file keeps the seed from agents of an older format. Those of a newer one refuse it themselves.

const upgradeCommand = "`sealer-seed apply --upgrade-agents`"

// needsUpgrade says why this seed cannot work with a member's agent.
func (t *target) needsUpgrade() error {
	p := t.info
	if !enrolled(t) || t.spared {
		return nil
	}
	switch {
	case p.Format < release.Format:
		return fmt.Errorf(
			"%s has an agent of format %d, and this seed works with format %d; run %s, which restarts no pod",
			t.Name,
			p.Format,
			release.Format,
			upgradeCommand,
		)
	case p.Upgrade != nil && !p.Upgrade.Started:
		return t.unfinishedUpgrade()
	}
	return nil
}

func (t *target) unfinishedUpgrade() error {
	if t.info.Upgrade == nil {
		return nil
	}
	return fmt.Errorf("%s: the upgrade of its agent is not finished; run %s again", t.Name, upgradeCommand)
}

// refuseOlderAgents fails if a master needs the upgrade. A worker that does counts as unreachable, and so holds up no other.
func refuseOlderAgents(targets []*target) error {
	for _, t := range where(targets, func(t *target) bool { return reachable(t) && !isMaster(t) }) {
		t.unreachable = t.needsUpgrade()
	}
	return refusal(each(where(targets, isMaster), (*target).needsUpgrade))
}

func refusal(err error) error {
	if err != nil {
		return InputError{err}
	}
	return nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[InputError](err)
	return refused
}

// checkFormatFirst keeps a provider from making hosts for a cluster that this seed would then refuse.
// Masters that are off or still booting tell nothing, and are probed again later.
func (s *Session) checkFormatFirst(ctx context.Context, upgrading bool) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	// A bastion's refusal stands for the life of its dialer.
	dialer := ssh.NewDialer(ssh.Options{BaseDir: s.Dir})
	defer dialer.Close()
	return each(s.masters(), func(master *target) error {
		t := &target{Machine: master.Machine, dialer: dialer}
		if err := t.probe(ctx); isRefusal(err) {
			return err
		}
		if upgrading {
			return nil
		}
		return refusal(t.needsUpgrade())
	})
}
