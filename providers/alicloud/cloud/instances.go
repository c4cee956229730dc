package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/plan"
)

const (
	parallelOrders = 8
	perDeletion    = 100
	// stockRounds bounds how often instances are ordered again that were promised and never came.
	stockRounds = 8
)

var (
	outOfStock = regexp.MustCompile(`NoStock|NotOnSale`)
	wrongDisk  = regexp.MustCompile(`DiskCategory`)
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
	vSwitch, disks string
}

// attempts goes through the ways to fill one order: smallest first, and of one size the order's own zone first, which spreads a pool.
type attempts struct {
	Order
	offers []offer
	// made counts the tokens used, and refused holds the choices that have failed.
	made    int
	refused map[choice]bool
	last    choice
}

func (a *Account) next(ctx context.Context, v *Inventory, t *attempts) (choice, error) {
	switches := a.usable(v)
	turn := func(o offer) int {
		return (slices.IndexFunc(switches, func(s vSwitch) bool { return s.Zone == o.zone }) - (t.Number-1)%len(switches) + len(switches)) % len(
			switches,
		)
	}
	slices.SortStableFunc(t.offers, func(x, y offer) int { return cmp.Or(x.bySize(y.instanceType), turn(x)-turn(y)) })
	for _, o := range t.offers {
		for _, s := range switches {
			if s.Zone != o.zone || t.refused[choice{offer: o}] {
				continue
			}
			categories, err := a.categories(ctx, o, t.Shape)
			if err != nil {
				return choice{}, err
			}
			for _, disks := range categories {
				if c := (choice{o, s.ID, disks}); !t.refused[c] {
					return c, nil
				}
			}
		}
	}
	return choice{}, noStock("the cluster's part of "+a.Cloud.Region, t.Shape)
}

func (a *Account) run(ctx context.Context, v *Inventory, t *attempts) error {
	c, err := a.next(ctx, v, t)
	if err != nil {
		return err
	}
	image, err := a.image(ctx, t.Shape, c.instanceType)
	if err != nil {
		return err
	}
	name := t.In(a.Cluster)
	p := a.tags(nameTag, name, shapeTag, t.Shape.Digest()).with(params{
		"InstanceName": name, "HostName": name, "InstanceType": c.ID, "ImageId": image, "VSwitchId": c.vSwitch, "SecurityGroupId": v.group.ID,
		"InstanceChargeType": "PostPaid", "SystemDisk.Category": c.disks, "Password": t.Password,
		"UserData": base64.StdEncoding.EncodeToString([]byte(a.userData(t.Order))), "ClientToken": token(v.lifetime, name, t.made),
	})
	// A key pair would turn password logins off.
	if t.Password == "" {
		p["KeyPairName"] = a.name()
	}
	if t.Role == plan.Master {
		p["RamRoleName"] = a.Cloud.RAMRole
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
	if err = a.call(ctx, ecs, "RunInstances", p, nil); is(err, outOfStock) {
		err = a.call(
			ctx,
			ecs,
			"RunInstances",
			p.with(params{"ClientToken": token(p["ClientToken"], time.Now().Truncate(stateTimeout*a.Tick).UnixNano())}),
			nil,
		)
	}
	switch {
	case is(err, outOfStock):
		t.refused[choice{offer: c.offer}] = true
	case is(err, wrongDisk):
		t.refused[c] = true
	default:
		return err
	}
	return errTryAnother
}

// Make returns once each order has an instance that runs, and leaves v current. One that is promised may
// still vanish for lack of stock, and is then ordered again as another type or in another zone.
func (a *Account) Make(ctx context.Context, v *Inventory, orders []Order) error {
	var open []*attempts
	for _, order := range orders {
		offers, err := a.offers(ctx, order.Shape)
		if err != nil {
			return err
		}
		open = append(open, &attempts{Order: order, offers: offers, refused: map[choice]bool{}})
	}
	if len(orders) > 0 && (v.lifetime == "" || v.group.ID == "" || len(a.usable(v)) == 0) {
		return errors.New("the cluster's key pair, security group or vSwitches are gone; `sealer-seed apply` makes them again")
	}
	for range stockRounds {
		var work errgroup.Group
		work.SetLimit(parallelOrders)
		for _, t := range open {
			work.Go(func() error {
				return a.makeOnce(ctx, t.In(a.Cluster), func() (bool, error) {
					found, err := a.instances(ctx, v, t.In(a.Cluster))
					return len(found) > 0, err
				}, func(int) error { return a.run(ctx, v, t) })
			})
		}
		if err := work.Wait(); err != nil {
			return err
		}
		if err := a.awaitRunning(ctx, v, func(i Instance) bool {
			return slices.ContainsFunc(open, func(t *attempts) bool { return t.InstanceName == i.InstanceName })
		}); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(t *attempts) bool {
			t.refused[choice{offer: t.last.offer}] = true
			return slices.ContainsFunc(v.Instances, func(i Instance) bool { return i.InstanceName == t.InstanceName })
		})
		if len(open) == 0 {
			return nil
		}
	}
	return noStock(a.Cloud.Region, open[0].Shape)
}

// Start turns on the instances that are wanted, and leaves v current.
func (a *Account) Start(ctx context.Context, v *Inventory, wanted func(Instance) bool) error {
	for _, i := range v.Instances {
		if i.Status == "Stopped" && wanted(i) {
			// A new instance passes through Stopped by itself, so a refusal is not repeated.
			if err := unless(a.send(ctx, ecs, "StartInstance", params{"InstanceId": i.ID}, nil), passing); err != nil {
				return fmt.Errorf("start %s: %w", i.Name, err)
			}
		}
	}
	return a.awaitRunning(ctx, v, wanted)
}

func (a *Account) awaitRunning(ctx context.Context, v *Inventory, wanted func(Instance) bool) error {
	return a.await(ctx, "the instances run", stateTimeout, func() (_ bool, err error) {
		v.Instances, err = a.instances(ctx, v, "")
		return !slices.ContainsFunc(v.Instances, func(i Instance) bool { return wanted(i) && !i.Running() }), err
	})
}

// Delete returns once the unwanted instances are gone, with the disks that were not kept, and leaves v current.
func (a *Account) Delete(ctx context.Context, v *Inventory, unwanted func(Instance) bool) error {
	asked := map[string]bool{}
	return a.await(ctx, "the instances are deleted", stateTimeout, func() (_ bool, err error) {
		if v.Instances, err = a.instances(ctx, v, ""); err != nil {
			return false, err
		}
		left := slices.DeleteFunc(slices.Clone(v.Instances), func(i Instance) bool { return !unwanted(i) })
		// One that is still being made would have its whole batch refused.
		due := slices.DeleteFunc(
			slices.Clone(left),
			func(i Instance) bool { return asked[i.ID] || i.Status == "Pending" || i.Status == "Starting" },
		)
		for batch := range slices.Chunk(due, perDeletion) {
			p := params{"Force": "true"}
			for n, i := range batch {
				p[fmt.Sprint("InstanceId.", n+1)] = i.ID
			}
			if err := a.call(ctx, ecs, "DeleteInstances", p, nil); err != nil {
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
		ids, _ := json.Marshal([]string{i.ID})
		held, err := first(list[struct {
			Role string `json:"RamRoleName"`
		}](ctx, a, ecs, "DescribeInstanceRamRole", "InstanceRamRoleSets", params{"InstanceIds": string(ids)}))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", i.Name, err)
		case held.Role == a.Cloud.RAMRole:
			continue
		case held.Role != "":
			err = fmt.Errorf("it has the RAM role %s; detach that, or name it in alicloud.ramRole", held.Role)
		default:
			err = a.call(ctx, ecs, "AttachInstanceRamRole", params{"InstanceIds": string(ids), "RamRoleName": a.Cloud.RAMRole}, nil)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", i.Name, err)
		}
	}
	return nil
}

var printedKeys = regexp.MustCompile(`(?s)-----BEGIN SSH HOST KEY KEYS-----(.*?)-----END SSH HOST KEY KEYS-----`)

// HostKeys reads those that an instance has printed on its console. There may be none yet.
func (a *Account) HostKeys(ctx context.Context, i Instance) (keys []ssh.PublicKey, _ error) {
	var reply struct{ ConsoleOutput []byte }
	err := a.send(ctx, ecs, "GetInstanceConsoleOutput", params{"InstanceId": i.ID}, &reply)
	for _, block := range printedKeys.FindAllSubmatch(reply.ConsoleOutput, -1) {
		for key, _, _, rest, bad := ssh.ParseAuthorizedKey(block[1]); bad == nil; key, _, _, rest, bad = ssh.ParseAuthorizedKey(rest) {
			keys = append(keys, key)
		}
	}
	return keys, err
}
