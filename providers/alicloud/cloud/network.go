package cloud

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan"
)

const (
	defaultZones = 3
	// switchBits leaves room for eight zones.
	switchBits = 3
)

var nameTaken = regexp.MustCompile(`AlreadyExist`)

// Lacks names the shared resources that EnsureBase and EnsureEntrance would make.
func (a *Account) Lacks(v *Inventory) (missing []string) {
	for i, name := range []string{"a key pair", "a VPC with its vSwitches", "a security group", "an EIP"} {
		if []string{v.lifetime, v.network.ID, v.group.ID, v.eip.ID}[i] == "" {
			missing = append(missing, name)
		}
	}
	return missing
}

// CheckVPC fails if the cluster of this name is in another VPC than the file's, and so may be someone else's.
func (a *Account) CheckVPC(v *Inventory) error {
	if v.group.ID != "" && v.group.VPC != v.network.ID {
		return fmt.Errorf(
			"the cluster named %s is in the VPC %s, and cannot move; if it is yours, put alicloud.vpcID back, and otherwise choose another metadata.name",
			a.Cluster,
			v.group.VPC,
		)
	}
	return nil
}

// EnsureBase makes all that instances need.
func (a *Account) EnsureBase(ctx context.Context, v *Inventory, n plan.Network) error {
	if a.Cloud.VPCID != "" && v.network.ID == "" {
		return fmt.Errorf("%s has no VPC %s; check alicloud.vpcID and alicloud.region", a.Cloud.Region, a.Cloud.VPCID)
	}
	if err := a.CheckVPC(v); err != nil {
		return err
	}
	for _, ensure := range []func(context.Context, *Inventory, plan.Network) error{a.ensureKeyPair, a.ensureNetwork, a.ensureSwitches, a.ensureGroup} {
		if err := ensure(ctx, v, n); err != nil {
			return err
		}
	}
	return a.ensureRules(ctx, v)
}

// importableKey stands in for a key that ECS does not take, or none, with one whose private half nobody has.
func (a *Account) importableKey() (string, error) {
	if key := a.Cloud.AuthorizedKey; strings.HasPrefix(key, "ssh-rsa ") || strings.HasPrefix(key, "ecdsa-") {
		return key, nil
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	public, err := ssh.NewPublicKey(&private.PublicKey)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))), nil
}

func (a *Account) ensureKeyPair(ctx context.Context, v *Inventory, _ plan.Network) error {
	if v.lifetime != "" {
		return nil
	}
	key, err := a.importableKey()
	if err != nil {
		return err
	}
	err = a.makeOnce(ctx, "the key pair", func() (bool, error) { return a.findKeyPair(ctx, v) }, func(int) error {
		return unless(
			a.call(ctx, ecs, "ImportKeyPair", a.tags(lifetimeTag, rand.Text()).with(params{"KeyPairName": a.name(), "PublicKeyBody": key}), nil),
			nameTaken,
		)
	})
	if err == nil && v.lifetime == "" {
		err = fmt.Errorf("the key pair %s was made by something else; remove it, or rename the cluster", a.name())
	}
	return err
}

func (a *Account) ensureNetwork(ctx context.Context, v *Inventory, n plan.Network) error {
	clashes := func(p netip.Prefix) bool { return p.Overlaps(n.PodCIDR) || p.Overlaps(n.SvcCIDR) }
	if v.network.ID == "" {
		ranges := slices.DeleteFunc(
			[]netip.Prefix{
				n.NodeCIDR,
				netip.MustParsePrefix("172.16.0.0/16"),
				netip.MustParsePrefix("192.168.0.0/16"),
				netip.MustParsePrefix("10.0.0.0/16"),
			},
			func(p netip.Prefix) bool { return !p.IsValid() || clashes(p) },
		)
		if len(ranges) == 0 {
			return errors.New("podCIDR and svcCIDR leave none of the usual ranges for a VPC; name one in network.nodeCIDR")
		}
		a.Note("making the VPC " + a.name() + ", on " + ranges[0].String())
		err := a.makeOnce(ctx, "the VPC", func() (bool, error) { return a.findNetwork(ctx, v) }, func(attempt int) error {
			return a.call(
				ctx,
				vpc,
				"CreateVpc",
				a.tags().with(params{"VpcName": a.name(), "CidrBlock": ranges[0].String(), "ClientToken": token(v.lifetime, "vpc", attempt)}),
				nil,
			)
		})
		if err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(a.usable(v), func(s vSwitch) bool { return clashes(s.CidrBlock) }); i >= 0 {
		return fmt.Errorf("the vSwitch %s, on %s, overlaps podCIDR or svcCIDR; choose other ranges", a.usable(v)[i].ID, a.usable(v)[i].CidrBlock)
	}
	return a.await(ctx, "the VPC turns Available", stateTimeout, func() (_ bool, err error) {
		if v.network.Status == available || v.network.Status == "Created" {
			return true, nil
		}
		_, err = a.findNetwork(ctx, v)
		return false, err
	})
}

// usable lists the vSwitches that instances may use, by zone.
func (a *Account) usable(v *Inventory) []vSwitch {
	switches := slices.DeleteFunc(slices.Clone(v.switches), func(s vSwitch) bool {
		return (len(a.Cloud.VSwitchIDs) > 0 && !slices.Contains(a.Cloud.VSwitchIDs, s.ID)) ||
			(len(a.Cloud.Zones) > 0 && !slices.Contains(a.Cloud.Zones, s.Zone)) ||
			(a.Cloud.VPCID == "" && s.tag(clusterTag) != a.Cluster)
	})
	slices.SortFunc(switches, func(x, y vSwitch) int { return strings.Compare(x.Zone+x.ID, y.Zone+y.ID) })
	return switches
}

// zones are by default the first few in which the workers' shape is in stock.
func (a *Account) zones(ctx context.Context, v *Inventory) ([]string, error) {
	if len(a.Cloud.Zones) > 0 {
		return a.Cloud.Zones, nil
	}
	var zones []string
	for _, s := range a.usable(v) {
		zones = append(zones, s.Zone)
	}
	if len(v.Instances) > 0 {
		return zones, nil
	}
	offers, err := a.offers(ctx, a.Cloud.Workers)
	for _, o := range offers {
		if len(zones) < defaultZones && !slices.Contains(zones, o.zone) {
			zones = append(zones, o.zone)
		}
	}
	return zones, err
}

// ensureSwitches makes none in a VPC that was given, and makes them singly, as a VPC demands.
func (a *Account) ensureSwitches(ctx context.Context, v *Inventory, _ plan.Network) error {
	if a.Cloud.VPCID != "" {
		if usable := len(a.usable(v)); usable == 0 || (len(a.Cloud.Zones) == 0 && usable < len(a.Cloud.VSwitchIDs)) {
			return fmt.Errorf("the VPC %s lacks the vSwitches asked for; check alicloud.vSwitchIDs and alicloud.zones", a.Cloud.VPCID)
		}
		return nil
	}
	zones, err := a.zones(ctx, v)
	for _, zone := range zones {
		if err == nil {
			err = a.ensureSwitch(ctx, v, zone)
		}
	}
	return err
}

func (a *Account) ensureSwitch(ctx context.Context, v *Inventory, zone string) error {
	has := func(ready bool) bool {
		return slices.ContainsFunc(a.usable(v), func(s vSwitch) bool { return s.Zone == zone && (!ready || s.Status == available) })
	}
	if has(true) {
		return nil
	}
	look := func(ready bool) func() (bool, error) {
		return func() (bool, error) {
			err := a.findSwitches(ctx, v)
			return has(ready), err
		}
	}
	err := a.makeOnce(ctx, "a vSwitch in "+zone, look(false), func(attempt int) error {
		for n := range 1 << switchBits {
			block := plan.Subnet(v.network.CidrBlock, v.network.CidrBlock.Bits()+switchBits, n)
			if !slices.ContainsFunc(v.switches, func(s vSwitch) bool { return s.CidrBlock.Overlaps(block) }) {
				return a.call(ctx, vpc, "CreateVSwitch", a.tags().with(params{
					"VpcId":       v.network.ID,
					"ZoneId":      zone,
					"CidrBlock":   block.String(),
					"VSwitchName": a.name(),
					"ClientToken": token(v.lifetime, zone, attempt),
				}), nil)
			}
		}
		return fmt.Errorf("%s has no room left; list fewer zones", v.network.CidrBlock)
	})
	if err != nil {
		return err
	}
	return a.await(ctx, "the vSwitch turns Available", stateTimeout, look(true))
}

func (a *Account) ensureGroup(ctx context.Context, v *Inventory, _ plan.Network) error {
	if v.group.ID != "" {
		return nil
	}
	return a.makeOnce(ctx, "the security group", func() (bool, error) { return a.findGroup(ctx, v) }, func(attempt int) error {
		// Members of a normal group reach each other on every port.
		return a.call(ctx, ecs, "CreateSecurityGroup", a.tags().with(params{
			"VpcId": v.network.ID, "SecurityGroupName": a.name(), "SecurityGroupType": "normal", "ClientToken": token(v.lifetime, "group", attempt),
		}), nil)
	})
}
