package cloud

import (
	"context"
	"crypto/rand"
	"slices"
)

// EnsureEntrance leaves the cluster's one EIP on one of these instances, and prefers the first.
func (a *Account) EnsureEntrance(ctx context.Context, v *Inventory, candidates []Instance) error {
	err := a.makeOnce(ctx, "the EIP", func() (bool, error) { return a.findEIP(ctx, v) }, func(attempt int) error {
		return a.call(ctx, vpc, "AllocateEipAddress", params{
			"Name":               a.name(),
			"Description":        a.mark(),
			"Bandwidth":          "100",
			"InternetChargeType": "PayByTraffic",
			"ClientToken":        token(v.lifetime, "eip", attempt),
		}, nil)
	})
	if err == nil {
		err = a.settleEIP(ctx, v)
	}
	if err != nil || slices.ContainsFunc(candidates, func(i Instance) bool { return i.ID == v.eip.Instance }) {
		return err
	}
	// The tag is for the bill.
	if err := a.call(ctx, vpc, "TagResources", a.tags().with(params{"ResourceType": "EIP", "ResourceId.1": v.eip.ID}), nil); err != nil {
		return err
	}
	if err := a.detachEIP(ctx, v); err != nil {
		return err
	}
	a.Note("giving " + candidates[0].Name + " the public address " + v.eip.Address.String())
	return a.moveEIP(ctx, v, "AssociateEipAddress", candidates[0].ID, candidates[0].ID)
}

func (a *Account) settleEIP(ctx context.Context, v *Inventory) error {
	return a.await(ctx, "the EIP comes to rest", stateTimeout, func() (bool, error) {
		if v.eip.ID == "" || v.eip.Status == available || v.eip.Status == "InUse" {
			return true, nil
		}
		_, err := a.findEIP(ctx, v)
		return false, err
	})
}

func (a *Account) detachEIP(ctx context.Context, v *Inventory) error {
	if err := a.settleEIP(ctx, v); err != nil || v.eip.Instance == "" {
		return err
	}
	return a.moveEIP(ctx, v, "UnassociateEipAddress", v.eip.Instance, "")
}

func (a *Account) moveEIP(ctx context.Context, v *Inventory, action, instance, holder string) error {
	// The token is for this call's own repeats only: the same move may rightly be made again later.
	if err := a.call(ctx, vpc, action, params{"AllocationId": v.eip.ID, "InstanceId": instance, "ClientToken": rand.Text()}, nil); err != nil {
		return err
	}
	return a.await(ctx, "the EIP moves", stateTimeout, func() (bool, error) {
		_, err := a.findEIP(ctx, v)
		return v.eip.Instance == holder && (v.eip.Status == available || v.eip.Status == "InUse"), err
	})
}
