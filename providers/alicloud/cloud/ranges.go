package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

const (
	// switchBits leaves room for eight zones, where the limits of a vSwitch's mask allow.
	switchBits                    = 3
	widestSwitch, narrowestSwitch = 16, 29
	// reservedAddresses are a vSwitch's first and its last three.
	reservedAddresses = 4
)

func clashes(block netip.Prefix, n plan.Network) bool {
	return block.Overlaps(n.PodCIDR) || block.Overlaps(n.SvcCIDR)
}

// vpcRange is that of a new VPC.
func vpcRange(n plan.Network) (netip.Prefix, error) {
	ranges := []netip.Prefix{
		n.NodeCIDR,
		netip.MustParsePrefix("172.16.0.0/16"),
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("10.0.0.0/16"),
	}
	i := slices.IndexFunc(ranges, func(p netip.Prefix) bool { return p.IsValid() && !clashes(p, n) })
	if i < 0 {
		return netip.Prefix{}, errors.New("podCIDR and svcCIDR leave none of the usual ranges for a VPC; name one in network.nodeCIDR")
	}
	return ranges[i], nil
}

// switchRanges splits a VPC's range into those that its vSwitches may get.
func switchRanges(whole netip.Prefix) (blocks []netip.Prefix) {
	bits := min(max(whole.Bits()+switchBits, widestSwitch), narrowestSwitch)
	for n := range 1 << (bits - whole.Bits()) {
		blocks = append(blocks, plan.Subnet(whole, bits, n))
	}
	return blocks
}

// checkRoom fails if a new VPC would be too small. With no zones listed, it gets the default number.
func checkRoom(n plan.Network, zones, hosts int) error {
	whole, err := vpcRange(n)
	if err != nil {
		return err
	}
	blocks := switchRanges(whole)
	if zones > len(blocks) {
		return fmt.Errorf("a VPC on %s has room for %d zones; list fewer in alicloud.zones", whole, len(blocks))
	}
	room := cmp.Or(zones, min(defaultZones, len(blocks))) * (1<<(32-blocks[0].Bits()) - reservedAddresses)
	if hosts > room {
		return fmt.Errorf("the vSwitches of a VPC on %s have room for %d hosts, not %d; name a larger network.nodeCIDR", whole, room, hosts)
	}
	return nil
}
