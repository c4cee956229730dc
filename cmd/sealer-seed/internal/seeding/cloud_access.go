package seeding

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// ruleTimeout is how long a new rule of a cloud's firewall may take to have effect.
const ruleTimeout = 30 * time.Second

// gainAccess has a cloud's firewall admit this machine, if the cluster admits seeds by their addresses.
// booting means that the public host may be in its first boot, and so refuse the login for a while.
func (s *Session) gainAccess(ctx context.Context, booting bool) error {
	public := where(s.targets, func(t *target) bool { return t.PublicIP.IsValid() })
	if s.cloud == nil || s.admitted || len(public) == 0 {
		return nil
	}
	t := public[0]
	access, err := s.cloud.Access(ctx)
	if err != nil || access == providers.AccessFixed {
		return err
	}
	if access == providers.AccessBySeed {
		// Any answer, a refusal too, shows that the firewall is passed.
		_, err := t.connect(ctx)
		s.admitted = !errors.Is(err, ssh.ErrUnreachable)
		if s.admitted {
			return nil
		}
	}
	if s.readOnly {
		return errors.New(
			"the security group may not admit this machine, and this command changes nothing; `sealer-seed status` or `apply` adds its address",
		)
	}
	if err := s.cloud.Admit(ctx, func() (netip.Addr, error) { return s.ownAddress(ctx, t, booting && t.ReadyFile != "") }); err != nil {
		return fmt.Errorf("%w\nthis machine's address was not added to the security group; try again, or name it in alicloud.allowFrom", err)
	}
	s.admitted = true
	return nil
}

// ownAddress asks a host which address this machine comes from.
func (s *Session) ownAddress(ctx context.Context, t *target, booting bool) (netip.Addr, error) {
	giveUp := time.Now().Add(ruleTimeout)
	if booting {
		giveUp = time.Now().Add(bootTimeout)
	}
	for {
		// A bastion's refusal stands for the life of its dialer.
		dialer := ssh.NewDialer(ssh.Options{BaseDir: s.Dir})
		host, err := dialer.Dial(ctx, t.login())
		var address netip.Addr
		if err == nil {
			address, err = host.ClientIP(ctx)
		}
		_ = dialer.Close() // it has served
		mayPass := errors.Is(err, ssh.ErrUnreachable) || (booting && host == nil)
		if !mayPass || time.Now().After(giveUp) || !sleep.For(ctx, time.Second) {
			return address, err
		}
	}
}
