package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	parallelOrders = 8
	perDeletion    = 100
	// stockRounds bounds how often instances are ordered again that were promised and never came.
	stockRounds = 8
	// maxRefusals bounds an order's refusals for other reasons than stock, whose cause may lie with none of its choices.
	maxRefusals = 16
)

// These refusals of RunInstances concern only a type in one zone, a type, a vSwitch, or a category of disk.
var (
	outOfStock = anyOf(`NoStock`, `NotOnSale`, `^ResourceNotAvailable`, `ZoneNotSupported`)
	wrongType  = anyOf(
		`^InvalidInstanceType\.(ValueNotSupported|ValueUnauthorized|NotSupported)$`, `^InstanceType\.Offline`, `^InstanceDiskNum`,
		`^ImageNotSupportInstanceType`, `^InvalidParameter\.NotMatch`, `^InvalidHpcClusterId\.Necessary`, `VpcHasEnabledAdvancedNetworkFeature`,
	)
	wrongSwitch = anyOf(`^Zone\.NotOpen`, `^QuotaExceeded\.PrivateIpAddress`, `IpNotEnough`)
	wrongDisk   = anyOf(`DiskCategory`, `^InvalidDataDiskSize`)
)

// Order asks for one instance.
type Order struct {
	plan.InstanceName
	Shape    plan.Shape
	DataRoot plan.DataRoot
	// Password is root's and the user's, or empty. Script runs last at the first boot.
	Password, Script string
}

// choice is one way to fill an order.
type choice struct {
	offer
	vSwitch, disks, image string
}

// The parts of a choice that a refusal may rule out, whatever they are chosen with.
func (c choice) typeInZone() choice  { return choice{offer: c.offer} }
func (c choice) typeAlone() choice   { return choice{offer: offer{instanceType: c.instanceType}} }
func (c choice) switchAlone() choice { return choice{vSwitch: c.vSwitch} }

// attempts goes through the ways to fill one order: smallest first, and of one size the order's own zone first, which spreads a pool.
type attempts struct {
	Order
	offers []offer
	// made counts the tokens used, and refused holds the choices, and parts of them, that have failed.
	made    int
	refused map[choice]bool
	last    choice
	// refusals holds those that were not for lack of stock.
	refusals []error
}

// moveOn gives errTryAnother for a refusal that another choice may not meet.
func (t *attempts) moveOn(err error) error {
	switch {
	case is(err, outOfStock):
		t.refused[t.last.typeInZone()] = true
		return errTryAnother
	case len(t.refusals) == maxRefusals:
		return err
	case is(err, wrongType):
		t.refused[t.last.typeAlone()] = true
	case is(err, wrongSwitch):
		t.refused[t.last.switchAlone()] = true
	case is(err, wrongDisk):
		t.refused[t.last] = true
	default:
		return err
	}
	t.refusals = append(t.refusals, err)
	return errTryAnother
}

func (v *Inventory) next(ctx context.Context, t *attempts) (choice, error) {
	switches := v.usable()
	turn := func(o offer) int {
		zone, count := slices.IndexFunc(switches, func(s vSwitch) bool { return s.Zone == o.zone }), len(switches)
		return (zone - (t.Number-1)%count + count) % count
	}
	slices.SortStableFunc(t.offers, func(x, y offer) int { return cmp.Or(x.bySize(y.instanceType), turn(x)-turn(y)) })
	for _, o := range t.offers {
		for _, s := range switches {
			c := choice{offer: o, vSwitch: s.ID}
			if s.Zone != o.zone || t.refused[c.typeInZone()] || t.refused[c.typeAlone()] || t.refused[c.switchAlone()] {
				continue
			}
			image, categories, err := v.equip(ctx, o, t.Shape)
			if err != nil {
				return choice{}, err
			}
			for _, category := range categories {
				c.image, c.disks = image, category
				if !t.refused[c] {
					return c, nil
				}
			}
		}
	}
	if len(t.refusals) > 0 {
		return choice{}, fmt.Errorf("no other type, disk or vSwitch is left to try: %w", t.refusals[len(t.refusals)-1])
	}
	return choice{}, noStock("the cluster's part of "+v.Cloud.Region, t.Shape)
}

func (v *Inventory) run(ctx context.Context, t *attempts) error {
	c, err := v.next(ctx, t)
	if err != nil {
		return err
	}
	name := t.In(v.Cluster)
	p := v.tags(nameTag, name, shapeTag, t.Shape.Digest()).with(params{
		"InstanceName": name, "HostName": name, "InstanceType": c.ID, "ImageId": c.image, "VSwitchId": c.vSwitch, "SecurityGroupId": v.group.ID,
		"InstanceChargeType": "PostPaid", "SystemDisk.Category": c.disks, "Password": t.Password,
		"UserData": base64.StdEncoding.EncodeToString([]byte(v.userData(t.Order))), "ClientToken": token(v.lifetime, name, t.made),
	})
	// A key pair would turn password logins off.
	if t.Password == "" {
		p["KeyPairName"] = v.name()
	}
	if t.Role == plan.Master {
		p["RamRoleName"] = v.Cloud.RAMRole
	}
	if size := t.Shape.SystemDiskGiB; size > 0 {
		p["SystemDisk.Size"] = strconv.Itoa(size)
	}
	for i, size := range t.Shape.DataDisksGiB {
		disk := fmt.Sprintf("DataDisk.%d.", i+1)
		p[disk+"Size"], p[disk+"Category"], p[disk+"DeleteWithInstance"] = strconv.Itoa(size), c.disks, "true"
	}
	t.made, t.last = t.made+1, c
	// The refusal may be an old one, given again for its token.
	if err = v.call(ctx, ecs, "RunInstances", p, nil); is(err, outOfStock) {
		err = v.call(
			ctx,
			ecs,
			"RunInstances",
			p.with(params{"ClientToken": token(p["ClientToken"], time.Now().Truncate(stateTimeout*v.Tick).UnixNano())}),
			nil,
		)
	}
	return t.moveOn(err)
}

// Make returns once each order has an instance that runs, and leaves v current. One that is promised may
// still vanish for lack of stock, and is then ordered again as another type or in another zone.
func (v *Inventory) Make(ctx context.Context, orders []Order) error {
	var open []*attempts
	for _, order := range orders {
		offers, err := v.offers(ctx, order.Shape)
		if err != nil {
			return err
		}
		open = append(open, &attempts{Order: order, offers: offers, refused: map[choice]bool{}})
	}
	if len(orders) > 0 && (v.lifetime == "" || v.group.ID == "" || len(v.usable()) == 0) {
		return errors.New("the cluster's key pair, security group or vSwitches are gone; `sealer-seed apply` makes them again")
	}
	for range stockRounds {
		failures := parallel.Map(open, parallelOrders, func(t *attempts) error {
			return v.makeOnce(ctx, t.In(v.Cluster), func(ctx context.Context) (bool, error) {
				found, err := v.instances(ctx, t.In(v.Cluster))
				return len(found) > 0, err
			}, func(int) error { return v.run(ctx, t) })
		})
		if err := cmp.Or(failures...); err != nil {
			return err
		}
		if err := v.awaitRunning(ctx, func(i Instance) bool {
			return slices.ContainsFunc(open, func(t *attempts) bool { return t.InstanceName == i.InstanceName })
		}); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(t *attempts) bool {
			t.refused[t.last.typeInZone()] = true
			return slices.ContainsFunc(v.Instances, func(i Instance) bool { return i.InstanceName == t.InstanceName })
		})
		if len(open) == 0 {
			return nil
		}
	}
	return noStock(v.Cloud.Region, open[0].Shape)
}

// Start turns on the instances that are wanted, and leaves v current.
func (v *Inventory) Start(ctx context.Context, wanted func(Instance) bool) error {
	return v.await(ctx, "the instances run", stateTimeout, func(ctx context.Context) (bool, error) {
		for _, i := range lists.Filter(v.Instances, func(i Instance) bool { return i.Status == "Stopped" && wanted(i) }) {
			// A new instance passes through Stopped by itself, so a refusal is repeated only if the next listing calls for it.
			err := v.send(ctx, ecs, "StartInstance", params{"InstanceId": i.ID}, nil)
			if !mayPass(err) && unless(err, gone) != nil {
				return false, fmt.Errorf("start %s: %w", i.Name, err)
			}
		}
		return v.allRun(ctx, wanted)
	})
}

func (v *Inventory) awaitRunning(ctx context.Context, wanted func(Instance) bool) error {
	return v.await(ctx, "the instances run", stateTimeout, func(ctx context.Context) (bool, error) { return v.allRun(ctx, wanted) })
}

func (v *Inventory) allRun(ctx context.Context, wanted func(Instance) bool) (_ bool, err error) {
	v.Instances, err = v.instances(ctx, "")
	return !slices.ContainsFunc(v.Instances, func(i Instance) bool { return wanted(i) && !i.Running() }), err
}

// Delete returns once the unwanted instances are gone, with the disks that were not kept, and leaves v current.
func (v *Inventory) Delete(ctx context.Context, unwanted func(Instance) bool) error {
	asked := map[string]bool{}
	return v.await(ctx, "the instances are deleted", stateTimeout, func(ctx context.Context) (_ bool, err error) {
		if v.Instances, err = v.instances(ctx, ""); err != nil {
			return false, err
		}
		left := lists.Filter(v.Instances, unwanted)
		// One that is still being made would have its whole batch refused.
		due := lists.Filter(left, func(i Instance) bool { return !asked[i.ID] && i.Status != "Pending" && i.Status != "Starting" })
		for batch := range slices.Chunk(due, perDeletion) {
			p := params{"Force": "true"}
			for n, i := range batch {
				p[fmt.Sprint("InstanceId.", n+1)] = i.ID
			}
			if err := v.call(ctx, ecs, "DeleteInstances", p, nil); err != nil {
				return false, unless(err, gone)
			}
			for _, i := range batch {
				asked[i.ID] = true
			}
		}
		return len(left) == 0, nil
	})
}

// EnsureRole gives masters that were made without it the cluster's RAM role.
func (a *Account) EnsureRole(ctx context.Context, masters []Instance) error {
	for _, i := range masters {
		if err := a.ensureRole(ctx, i); err != nil {
			return fmt.Errorf("%s: %w", i.Name, err)
		}
	}
	return nil
}

func (a *Account) ensureRole(ctx context.Context, i Instance) error {
	type role struct{ RAMRoleName string }
	instance := params{"InstanceIds": fmt.Sprintf("[%q]", i.ID)}
	held, err := first(list[role](ctx, a, ecs, "DescribeInstanceRamRole", "InstanceRamRoleSets", instance))
	if err != nil || held.RAMRoleName == a.Cloud.RAMRole {
		return err
	}
	if held.RAMRoleName != "" {
		return fmt.Errorf("it has the RAM role %s; detach that, or name it in alicloud.ramRole", held.RAMRoleName)
	}
	var reply struct {
		AttachInstanceRAMRoleResults struct {
			AttachInstanceRAMRoleResult []struct {
				Success       bool
				Code, Message string
			}
		}
	}
	err = a.call(ctx, ecs, "AttachInstanceRamRole", instance.with(params{"RamRoleName": a.Cloud.RAMRole}), &reply)
	// The call succeeds even if it fails for each instance.
	for _, result := range reply.AttachInstanceRAMRoleResults.AttachInstanceRAMRoleResult {
		if !result.Success {
			return fmt.Errorf("AttachInstanceRamRole: %s: %s", result.Code, result.Message)
		}
	}
	return err
}

var printedKeys = regexp.MustCompile(`(?s)-----BEGIN SSH HOST KEY KEYS-----(.*?)-----END SSH HOST KEY KEYS-----`)

// HostKeys reads those that an instance has printed on its console. There may be none yet.
func (a *Account) HostKeys(ctx context.Context, i Instance) (keys []ssh.PublicKey, _ error) {
	var reply struct{ ConsoleOutput []byte }
	isThrottled := func(err error) bool { return is(err, throttled) }
	err := a.callWhile(ctx, isThrottled, ecs, "GetInstanceConsoleOutput", params{"InstanceId": i.ID}, &reply)
	for _, block := range printedKeys.FindAllSubmatch(reply.ConsoleOutput, -1) {
		for key, _, _, rest, bad := ssh.ParseAuthorizedKey(block[1]); bad == nil; key, _, _, rest, bad = ssh.ParseAuthorizedKey(rest) {
			keys = append(keys, key)
		}
	}
	return keys, err
}
