package cloud

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const defaultZones = 3

var nameTaken = regexp.MustCompile(`AlreadyExist`)

// Lacks names the shared resources that EnsureBase and EnsureEntrance would make.
func (v *Inventory) Lacks() (missing []string) {
	for i, name := range []string{"a key pair", "a VPC with its vSwitches", "a security group", "an EIP"} {
		if []string{v.lifetime, v.network.ID, v.group.ID, v.eip.ID}[i] == "" {
			missing = append(missing, name)
		}
	}
	return missing
}

// CheckVPC fails if the cluster of this name is in another VPC than the file's, and so may be someone else's.
func (v *Inventory) CheckVPC() error {
	if v.group.ID != "" && v.group.VPC != v.network.ID {
		return fmt.Errorf(
			"the cluster named %s is in the VPC %s, and cannot move; if it is yours, put alicloud.vpcID back, and otherwise choose another metadata.name",
			v.Cluster,
			v.group.VPC,
		)
	}
	return nil
}

// CheckBase finds, and changes nothing, what would stop EnsureBase or keep so many hosts from being made.
func (v *Inventory) CheckBase(ctx context.Context, n plan.Network, hosts int) error {
	if strings.Contains(v.Cluster, "--") {
		return fmt.Errorf("ECS takes no host name with two dashes in a row, as %s has; choose another metadata.name", v.Cluster)
	}
	usable := v.usable()
	for _, s := range usable {
		if clashes(s.CidrBlock, n) {
			return fmt.Errorf("the vSwitch %s, on %s, overlaps podCIDR or svcCIDR; choose other ranges", s.ID, s.CidrBlock)
		}
	}
	switch {
	case v.Cloud.VPCID == "":
		return v.checkOwnVPC(ctx, n, hosts)
	case v.network.ID == "":
		return fmt.Errorf("%s has no VPC %s; check alicloud.vpcID and alicloud.region", v.Cloud.Region, v.Cloud.VPCID)
	case len(usable) == 0 || (len(v.Cloud.Zones) == 0 && len(usable) < len(v.Cloud.VSwitchIDs)):
		return fmt.Errorf("the VPC %s lacks the vSwitches asked for; check alicloud.vSwitchIDs and alicloud.zones", v.Cloud.VPCID)
	}
	return nil
}

func (v *Inventory) checkOwnVPC(ctx context.Context, n plan.Network, hosts int) error {
	for _, zone := range v.Cloud.Zones {
		if slices.ContainsFunc(v.usable(), func(s vSwitch) bool { return s.Zone == zone }) {
			continue
		}
		stock, err := v.inStock(ctx, "InstanceType", params{})
		if err != nil {
			return err
		}
		if len(stock[zone]) == 0 {
			open := strings.Join(slices.Sorted(maps.Keys(stock)), ", ")
			return fmt.Errorf("%s sells no instance in the zone %s; choose alicloud.zones from %s", v.Cloud.Region, zone, open)
		}
	}
	if v.network.ID != "" {
		return nil
	}
	return checkRoom(n, len(v.Cloud.Zones), hosts)
}

// EnsureBase makes all that instances need. It follows CheckBase.
func (v *Inventory) EnsureBase(ctx context.Context, n plan.Network) error {
	if err := v.CheckVPC(); err != nil {
		return err
	}
	if err := v.ensureKeyPair(ctx); err != nil {
		return err
	}
	if err := v.ensureNetwork(ctx, n); err != nil {
		return err
	}
	if err := v.ensureSwitches(ctx); err != nil {
		return err
	}
	if err := v.ensureGroup(ctx); err != nil {
		return err
	}
	return v.ensureRules(ctx)
}

// importableKey stands in for a key that ECS does not take, or none, with one whose private half nobody has.
func (a *Account) importableKey() string {
	if key := a.Cloud.AuthorizedKey; strings.HasPrefix(key, "ssh-rsa ") || strings.HasPrefix(key, "ecdsa-") {
		return key
	}
	// These fail only for another curve.
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	public, _ := ssh.NewPublicKey(&private.PublicKey)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
}

func (v *Inventory) ensureKeyPair(ctx context.Context) error {
	if v.lifetime != "" {
		return nil
	}
	key := v.importableKey()
	err := v.makeOnce(ctx, "the key pair", v.findKeyPair, func(int) error {
		return unless(
			v.call(ctx, ecs, "ImportKeyPair", v.tags(lifetimeTag, rand.Text()).with(params{"KeyPairName": v.name(), "PublicKeyBody": key}), nil),
			nameTaken,
		)
	})
	if err == nil && v.lifetime == "" {
		err = fmt.Errorf("the key pair %s was made by something else; remove it, or rename the cluster", v.name())
	}
	return err
}

func (v *Inventory) ensureNetwork(ctx context.Context, n plan.Network) error {
	if v.network.ID == "" {
		block, err := vpcRange(n)
		if err != nil {
			return err
		}
		v.Note("making the VPC " + v.name() + ", on " + block.String())
		err = v.makeOnce(ctx, "the VPC", v.findNetwork, func(attempt int) error {
			return v.call(
				ctx,
				vpc,
				"CreateVpc",
				v.tags().with(params{"VpcName": v.name(), "CidrBlock": block.String(), "ClientToken": token(v.lifetime, "vpc", attempt)}),
				nil,
			)
		})
		if err != nil {
			return err
		}
	}
	ready := func() bool { return v.network.Status == available || v.network.Status == "Created" }
	return v.awaitState(ctx, "the VPC turns Available", ready, v.findNetwork)
}

// usable lists the vSwitches that instances may use, by zone.
func (v *Inventory) usable() []vSwitch {
	switches := slices.DeleteFunc(slices.Clone(v.switches), func(s vSwitch) bool {
		return (len(v.Cloud.VSwitchIDs) > 0 && !slices.Contains(v.Cloud.VSwitchIDs, s.ID)) ||
			(len(v.Cloud.Zones) > 0 && !slices.Contains(v.Cloud.Zones, s.Zone)) ||
			(v.Cloud.VPCID == "" && s.tag(clusterTag) != v.Cluster)
	})
	slices.SortFunc(switches, func(x, y vSwitch) int { return strings.Compare(x.Zone+x.ID, y.Zone+y.ID) })
	return switches
}

// zones are by default the first few in which the workers' shape is in stock.
func (v *Inventory) zones(ctx context.Context) ([]string, error) {
	if len(v.Cloud.Zones) > 0 {
		return v.Cloud.Zones, nil
	}
	zones := lists.Map(v.usable(), func(s vSwitch) string { return s.Zone })
	if len(v.Instances) > 0 {
		return zones, nil
	}
	offers, err := v.offers(ctx, v.Cloud.Workers)
	wanted := min(defaultZones, len(switchRanges(v.network.CidrBlock)))
	for _, o := range offers {
		if len(zones) < wanted && !slices.Contains(zones, o.zone) {
			zones = append(zones, o.zone)
		}
	}
	return zones, err
}

// ensureSwitches makes none in a VPC that was given, and makes them singly, as a VPC demands.
func (v *Inventory) ensureSwitches(ctx context.Context) error {
	if v.Cloud.VPCID != "" {
		return nil
	}
	zones, err := v.zones(ctx)
	for _, zone := range zones {
		if err == nil {
			err = v.ensureSwitch(ctx, zone)
		}
	}
	return err
}

func (v *Inventory) ensureSwitch(ctx context.Context, zone string) error {
	has := func(ready bool) bool {
		return slices.ContainsFunc(v.usable(), func(s vSwitch) bool { return s.Zone == zone && (!ready || s.Status == available) })
	}
	if has(true) {
		return nil
	}
	find := func(ctx context.Context) (bool, error) {
		_, err := v.findSwitches(ctx)
		return has(false), err
	}
	err := v.makeOnce(ctx, "a vSwitch in "+zone, find, func(attempt int) error {
		for _, block := range switchRanges(v.network.CidrBlock) {
			if !slices.ContainsFunc(v.switches, func(s vSwitch) bool { return s.CidrBlock.Overlaps(block) }) {
				return v.call(ctx, vpc, "CreateVSwitch", v.tags().with(params{
					"VpcId":       v.network.ID,
					"ZoneId":      zone,
					"CidrBlock":   block.String(),
					"VSwitchName": v.name(),
					"ClientToken": token(v.lifetime, zone, attempt),
				}), nil)
			}
		}
		return fmt.Errorf("%s has no room left; list fewer zones", v.network.CidrBlock)
	})
	if err != nil {
		return err
	}
	return v.awaitState(ctx, "the vSwitch turns Available", func() bool { return has(true) }, v.findSwitches)
}

func (v *Inventory) ensureGroup(ctx context.Context) error {
	if v.group.ID != "" {
		return nil
	}
	return v.makeOnce(ctx, "the security group", v.findGroup, func(attempt int) error {
		// Members of a normal group reach each other on every port.
		return v.call(ctx, ecs, "CreateSecurityGroup", v.tags().with(params{
			"VpcId": v.network.ID, "SecurityGroupName": v.name(), "SecurityGroupType": "normal", "ClientToken": token(v.lifetime, "group", attempt),
		}), nil)
	})
}
