package fleet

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

// behindFirewall gives the cluster's public host if a cloud's firewall is still to admit this machine, and otherwise nil.
func (f *Fleet) behindFirewall(ctx context.Context, hosts Hosts) (*Host, error) {
	public := hosts.Public()
	if f.Cloud == nil || f.admitted || len(public) == 0 {
		return nil, nil
	}
	access, err := f.Cloud.Access(ctx)
	if err != nil || access == providers.AccessFixed {
		return nil, err
	}
	if access == providers.AccessBySeed {
		// Any answer, a refusal too, shows that the firewall is passed.
		_, err := public[0].Connect(ctx)
		f.admitted = !errors.Is(err, ssh.ErrUnreachable)
		if f.admitted {
			return nil, nil
		}
	}
	return public[0], nil
}

// gainAccess has a cloud's firewall admit this machine, if the cluster admits seeds by their addresses.
// booting means that the public host may be in its first boot, and so refuse the login for a while.
func (f *Fleet) gainAccess(ctx context.Context, hosts Hosts, booting bool) error {
	h, err := f.behindFirewall(ctx, hosts)
	if h == nil {
		return err
	}
	login := func() (netip.Addr, error) { return f.ownAddress(ctx, h.Machine, booting && h.ReadyFile != "") }
	if err := f.Cloud.Admit(ctx, login); err != nil {
		return fmt.Errorf("%w\nthis machine's address was not added to the security group; try again, or name it in alicloud.allowFrom", err)
	}
	f.admitted = true
	return nil
}

// ownAddress asks a host which address this machine comes from.
func (f *Fleet) ownAddress(ctx context.Context, machine providers.Machine, booting bool) (address netip.Addr, _ error) {
	giveUp := time.Now().Add(ruleTimeout)
	if booting {
		giveUp = time.Now().Add(bootTimeout)
	}
	for {
		attempt := newFleet(f.Config)
		login, err := attempt.Host(machine).Connect(ctx)
		if err == nil {
			address, err = login.ClientIP(ctx)
		}
		attempt.Close()
		mayPass := errors.Is(err, ssh.ErrUnreachable) || (booting && login == nil)
		if !mayPass || time.Now().After(giveUp) || !sleep.For(ctx, pauseAfter(err)) {
			return address, err
		}
	}
}
