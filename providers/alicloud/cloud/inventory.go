package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const available = "Available"

type keyPair struct {
	tagged
	KeyPairName string
}

type network struct {
	tagged
	ID        string `json:"VpcId"`
	Status    string
	CidrBlock netip.Prefix
}

type vSwitch struct {
	tagged
	ID        string `json:"VSwitchId"`
	Zone      string `json:"ZoneId"`
	Status    string
	CidrBlock netip.Prefix
}

type group struct {
	tagged
	ID  string `json:"SecurityGroupId"`
	VPC string `json:"VpcId"`
}

type eip struct {
	ID                  string     `json:"AllocationId"`
	Address             netip.Addr `json:"IpAddress"`
	Instance            string     `json:"InstanceId"`
	Status, Description string
}

func (e eip) atRest() bool { return e.Status == available || e.Status == "InUse" }

// Instance is one of the cluster's machines.
type Instance struct {
	tagged
	plan.InstanceName `json:"-"`
	ID                string `json:"InstanceId"`
	Name              string `json:"-"`
	Status            string
	CreationTime      string
	VpcAttributes     struct {
		Private struct {
			Addresses []netip.Addr `json:"IpAddress"`
		} `json:"PrivateIpAddress"`
	}
	OperationLocks struct{ LockReason []operationLock }
}

type operationLock struct{ LockReason string }

func (i Instance) lockedForSecurity() bool {
	return slices.Contains(i.OperationLocks.LockReason, operationLock{"security"})
}

// IP is its address in the VPC, which is invalid at first.
func (i Instance) IP() netip.Addr { return cmp.Or(i.VpcAttributes.Private.Addresses...) }

// Running reports whether it is on.
func (i Instance) Running() bool { return i.Status == "Running" }

// Has reports whether it was made for this shape.
func (i Instance) Has(shape plan.Shape) bool { return i.tag(shapeTag) == shape.Digest() }

// Age is good to a minute.
func (i Instance) Age() time.Duration {
	made, _ := time.Parse("2006-01-02T15:04Z", i.CreationTime)
	return time.Since(made)
}

// Inventory is what the cluster has in its Account, and makes and removes those resources. An empty ID means that there is none.
type Inventory struct {
	*Account
	// Instances has masters first, then by number, oldest first.
	Instances []Instance

	// lifetime tells this cluster from an earlier one of its name. It is a tag of the key pair, whose name can be taken only once.
	lifetime string
	network  network
	switches []vSwitch
	group    group
	eip      eip
}

// Entrance is the public address, and the instance that has it.
func (v *Inventory) Entrance() (_ netip.Addr, instanceID string) {
	return v.eip.Address, v.eip.Instance
}

// RunningMasters lists the masters that are on.
func (v *Inventory) RunningMasters() []Instance {
	return lists.Filter(v.Instances, func(i Instance) bool { return i.Role == plan.Master && i.Running() })
}

func first[T any](all []T, err error) (one T, _ error) {
	if len(all) > 0 {
		one = all[0]
	}
	return one, err
}

func (v *Inventory) findKeyPair(ctx context.Context) (bool, error) {
	pair, err := first(list[keyPair](ctx, v.Account, ecs, "DescribeKeyPairs", "KeyPairs", params{"KeyPairName": v.name()}))
	v.lifetime = pair.tag(lifetimeTag)
	if pair.tag(clusterTag) != v.Cluster {
		v.lifetime = ""
	} else if found := pair.tag(formatTag); found != format {
		return true, fmt.Errorf(
			"the resources of %s have format %q, and this release reads format %s; use the release that made them",
			v.Cluster,
			found,
			format,
		)
	}
	return pair.KeyPairName != "", err
}

func (v *Inventory) findNetwork(ctx context.Context) (bool, error) {
	filter := params{"VpcId": v.Cloud.VPCID}
	if v.Cloud.VPCID == "" {
		filter["VpcName"] = v.name()
	}
	found, err := list[network](ctx, v.Account, vpc, "DescribeVpcs", "Vpcs", filter)
	if v.Cloud.VPCID == "" {
		found = ours(v.Account, found)
	}
	v.network, err = first(found, err)
	return v.network.ID != "", err
}

func (v *Inventory) findSwitches(ctx context.Context) (_ bool, err error) {
	v.switches = nil
	if v.network.ID != "" {
		v.switches, err = list[vSwitch](ctx, v.Account, vpc, "DescribeVSwitches", "VSwitches", params{"VpcId": v.network.ID})
	}
	return len(v.switches) > 0, err
}

// findGroup looks in every VPC, so that the instances are found even by a file whose vpcID has changed.
func (v *Inventory) findGroup(ctx context.Context) (bool, error) {
	found, err := list[group](
		ctx,
		v.Account,
		ecs,
		"DescribeSecurityGroups",
		"SecurityGroups",
		params{"SecurityGroupName": v.name(), "MaxResults": "100"},
	)
	v.group, err = first(ours(v.Account, found), err)
	return v.group.ID != "", err
}

// mark is an EIP's description, since one cannot be tagged as it is made.
func (a *Account) mark() string { return "made by sealer-seed for " + a.Cluster }

func (v *Inventory) findEIP(ctx context.Context) (bool, error) {
	found, err := list[eip](ctx, v.Account, vpc, "DescribeEipAddresses", "EipAddresses", params{"EipName": v.name()})
	v.eip, err = first(slices.DeleteFunc(found, func(e eip) bool { return e.Description != v.mark() }), err)
	return v.eip.ID != "", err
}

// instances lists those of one name or, with none, all.
func (v *Inventory) instances(ctx context.Context, name string) (all []Instance, _ error) {
	if v.group.ID == "" {
		return nil, nil
	}
	found, err := list[Instance](
		ctx,
		v.Account,
		ecs,
		"DescribeInstances",
		"Instances",
		params{"SecurityGroupId": v.group.ID, "InstanceName": name, "MaxResults": "100"},
	)
	for _, i := range ours(v.Account, found) {
		var named bool
		// The console lets people rename an instance.
		i.Name = i.tag(nameTag)
		i.InstanceName, named = plan.ParseInstanceName(v.Cluster, i.Name)
		if named {
			all = append(all, i)
		}
	}
	slices.SortFunc(all, func(x, y Instance) int {
		return cmp.Or(
			cmp.Compare(x.Role, y.Role),
			cmp.Compare(x.Pool, y.Pool),
			x.Number-y.Number,
			x.Serial-y.Serial,
			cmp.Compare(x.CreationTime, y.CreationTime),
			cmp.Compare(x.ID, y.ID),
		)
	})
	return all, err
}

func (v *Inventory) findInstances(ctx context.Context) (_ bool, err error) {
	v.Instances, err = v.instances(ctx, "")
	return len(v.Instances) > 0, err
}

// Survey changes nothing.
func (a *Account) Survey(ctx context.Context) (*Inventory, error) {
	v := &Inventory{Account: a}
	for _, find := range []condition{v.findKeyPair, v.findNetwork, v.findGroup, v.findSwitches, v.findInstances, v.findEIP} {
		if _, err := find(ctx); err != nil {
			return nil, fmt.Errorf("list the cluster's resources in %s: %w", a.Cloud.Region, err)
		}
	}
	return v, nil
}
