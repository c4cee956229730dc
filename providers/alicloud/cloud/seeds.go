package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/providers"
)

const (
	// keptSeeds bounds the admitted addresses, as a laptop's changes and a security group takes only so many rules.
	keptSeeds = 16
	// closingDeadline is for closing SSH again, which goes on after an interrupt.
	closingDeadline = 30 * time.Second
)

var oneLogin = ruleFor(sshPort, everywhere, forOneLogin)

// Access says whether a seed may add its address now. That is due if nobody is admitted, or an AdmitSeed was cut short.
func (v *Inventory) Access(ctx context.Context) (providers.Access, error) {
	running := slices.ContainsFunc(v.Instances, func(i Instance) bool { return i.ID == v.eip.Instance && i.Running() })
	// A cluster in another VPC may be someone else's.
	if len(v.Cloud.AllowFrom) > 0 || !running || v.group.VPC != v.network.ID {
		return providers.AccessFixed, nil
	}
	switch held, others, err := v.heldRules(ctx); {
	case err != nil || len(only(held, forAllowFrom)) > 0:
		return providers.AccessFixed, err
	case len(held)+others == 0 || slices.Contains(held, oneLogin):
		return providers.AccessPending, nil
	}
	return providers.AccessBySeed, nil
}

// AdmitSeed opens SSH to all while login runs, since only the host can tell which address a seed comes from. It then admits that address.
func (v *Inventory) AdmitSeed(ctx context.Context, login func() (netip.Addr, error)) (err error) {
	v.Note("security group: SSH is open to all for one login, which shows this machine's address; alicloud.allowFrom makes that needless")
	// A call that fails may have been carried out all the same.
	defer func() { err = errors.Join(err, v.closeAfterLogin(ctx)) }()
	if err := v.callForEach(ctx, authorize, oneLogin); err != nil {
		return err
	}
	address, err := login()
	if err != nil {
		return err
	}
	held, _, err := v.heldRules(ctx)
	if err != nil {
		return err
	}
	own := rulesFor(netip.PrefixFrom(address, address.BitLen()), forSeed)
	earlier := lists.Without(only(held, forSeed), own...)
	sources := sourcesOf(earlier)
	oldest := sources[:max(len(sources)-(keptSeeds-1), 0)]
	closing := lists.Filter(earlier, func(r rule) bool {
		return slices.ContainsFunc(oldest, func(from netip.Prefix) bool { return from.String() == r.from })
	})
	return v.changeRules(ctx, lists.Without(own, held...), closing)
}

// closeAfterLogin looks first, as the operator may have a rule for the same port and range.
func (v *Inventory) closeAfterLogin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingDeadline)
	defer cancel()
	held, _, err := v.heldRules(ctx)
	if err == nil {
		err = v.callForEach(ctx, revoke, only(held, forOneLogin)...)
	}
	if err != nil {
		return fmt.Errorf("SSH may still be open to all in the security group %s; run this again to close it: %w", v.group.ID, err)
	}
	return nil
}
