package cloud

import (
	"context"
	"crypto/rand"
	"slices"
)

// EnsureEntrance leaves the cluster's one EIP on one of these instances, and prefers the first.
func (v *Inventory) EnsureEntrance(ctx context.Context, candidates []Instance) error {
	err := v.makeOnce(ctx, "the EIP", v.findEIP, func(attempt int) error {
		return v.call(ctx, vpc, "AllocateEipAddress", params{
			"Name":               v.name(),
			"Description":        v.mark(),
			"Bandwidth":          "100",
			"InternetChargeType": "PayByTraffic",
			"ClientToken":        token(v.lifetime, "eip", attempt),
		}, nil)
	})
	if err == nil {
		err = v.settleEIP(ctx)
	}
	if err != nil || slices.ContainsFunc(candidates, func(i Instance) bool { return i.ID == v.eip.Instance }) {
		return err
	}
	// The tag is for the bill.
	if err := v.call(ctx, vpc, "TagResources", v.tags().with(params{"ResourceType": "EIP", "ResourceId.1": v.eip.ID}), nil); err != nil {
		return err
	}
	if err := v.detachEIP(ctx); err != nil {
		return err
	}
	v.Note("giving " + candidates[0].Name + " the public address " + v.eip.Address.String())
	return v.moveEIP(ctx, "AssociateEipAddress", candidates[0].ID, candidates[0].ID)
}

func (v *Inventory) settleEIP(ctx context.Context) error {
	return v.awaitState(ctx, "the EIP comes to rest", func() bool { return v.eip.ID == "" || v.eip.atRest() }, v.findEIP)
}

func (v *Inventory) detachEIP(ctx context.Context) error {
	if err := v.settleEIP(ctx); err != nil || v.eip.Instance == "" {
		return err
	}
	return v.moveEIP(ctx, "UnassociateEipAddress", v.eip.Instance, "")
}

func (v *Inventory) moveEIP(ctx context.Context, action, instance, holder string) error {
	// The token is for this call's own repeats only: the same move may rightly be made again later.
	if err := v.call(ctx, vpc, action, params{"AllocationId": v.eip.ID, "InstanceId": instance, "ClientToken": rand.Text()}, nil); err != nil {
		return err
	}
	return v.awaitState(ctx, "the EIP moves", func() bool { return v.eip.Instance == holder && v.eip.atRest() }, v.findEIP)
}
