package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// dependencyTimeout is how long a resource may still count as in use after its users have gone.
const dependencyTimeout = 60

// Destroy removes all that is ours, and goes on past what fails. Its error lists what is left.
func (a *Account) Destroy(ctx context.Context) error {
	v, err := a.Survey(ctx)
	if err != nil {
		return err
	}
	failures := []error{
		v.releaseEIP(ctx),
		// Masters go first, as they may be making workers.
		v.Delete(ctx, func(i Instance) bool { return i.Role == plan.Master }),
		v.Delete(ctx, func(Instance) bool { return true }),
	}
	remove := func(s service, action, field, id string) {
		var refusal error
		err := a.await(ctx, action, dependencyTimeout, func(ctx context.Context) (bool, error) {
			refusal = unless(a.call(ctx, s, action, params{field: id}, nil), gone)
			return !is(refusal, occupied), unless(refusal, occupied)
		})
		failures = append(failures, cmp.Or(refusal, err))
	}
	settle := func(done condition) {
		if errors.Join(failures...) == nil {
			failures = append(failures, a.await(ctx, "the network is deleted", stateTimeout, done))
		}
	}
	if v.group.ID != "" {
		remove(ecs, "DeleteSecurityGroup", "SecurityGroupId", v.group.ID)
	}
	for _, s := range ours(a, v.switches) {
		remove(vpc, "DeleteVSwitch", "VSwitchId", s.ID)
		settle(func(ctx context.Context) (bool, error) {
			_, err := v.findSwitches(ctx)
			return !slices.ContainsFunc(v.switches, func(other vSwitch) bool { return other.ID == s.ID }), err
		})
	}
	if v.network.tag(clusterTag) == a.Cluster {
		remove(vpc, "DeleteVpc", "VpcId", v.network.ID)
		settle(absent(v.findNetwork))
	}
	// The key pair goes last, as it holds what the tokens are derived from.
	if v.lifetime != "" && errors.Join(failures...) == nil {
		names, _ := json.Marshal([]string{a.name()})
		remove(ecs, "DeleteKeyPairs", "KeyPairNames", string(names))
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("%w\n%s; run delete again once the cause is gone", err, a.describeLeft(ctx))
	}
	return nil
}

// absent holds once find sees nothing.
func absent(find condition) condition {
	return func(ctx context.Context) (bool, error) {
		found, err := find(ctx)
		return !found, err
	}
}

func (v *Inventory) releaseEIP(ctx context.Context) error {
	if err := v.detachEIP(ctx); err != nil || v.eip.ID == "" {
		return err
	}
	if err := unless(v.call(ctx, vpc, "ReleaseEipAddress", params{"AllocationId": v.eip.ID}, nil), gone); err != nil {
		return err
	}
	return v.await(ctx, "the EIP is released", stateTimeout, absent(v.findEIP))
}

func (a *Account) describeLeft(ctx context.Context) string {
	v, err := a.Survey(ctx)
	if err != nil {
		return "what is left cannot be listed"
	}
	left := []string{v.eip.ID, v.group.ID}
	for _, i := range v.Instances {
		left = append(left, i.ID+" ("+i.Name+")")
	}
	for _, s := range ours(a, v.switches) {
		left = append(left, s.ID)
	}
	if v.network.tag(clusterTag) == a.Cluster {
		left = append(left, v.network.ID)
	}
	if v.lifetime != "" {
		left = append(left, "the key pair "+a.name())
	}
	return "left in " + a.Cloud.Region + ": " + strings.Join(lists.Without(left, ""), ", ")
}
