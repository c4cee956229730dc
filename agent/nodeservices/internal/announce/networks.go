package announce

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// network is an address of this host's, with its mask and its link.
type network struct {
	netip.Prefix
	link *net.Interface
}

// Networks are those on which this host can announce addresses.
type Networks []network

// FindNetworks passes over the links without ARP, such as the one on which kube-proxy's ipvs mode keeps the Services' addresses.
func FindNetworks() (found Networks, _ error) {
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list the host's addresses: %w", err)
	}
	links := map[int]*net.Interface{}
	for _, a := range addresses {
		ip, _ := netip.AddrFromSlice(a.IP)
		if !ip.IsGlobalUnicast() {
			continue
		}
		if _, seen := links[a.LinkIndex]; !seen {
			links[a.LinkIndex] = ethernetLink(a.LinkIndex)
		}
		if link := links[a.LinkIndex]; link != nil {
			bits, _ := a.Mask.Size()
			found = append(found, network{netip.PrefixFrom(ip.Unmap(), bits), link})
		}
	}
	return found, nil
}

// ethernetLink gives nil for a link that is of another kind, is down, or has just gone.
func ethernetLink(index int) *net.Interface {
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return nil
	}
	attrs := link.Attrs()
	if len(attrs.HardwareAddr) != len(broadcast) || attrs.RawFlags&(unix.IFF_LOWER_UP|unix.IFF_NOARP) != unix.IFF_LOWER_UP {
		return nil
	}
	return &net.Interface{Index: index, Name: attrs.Name, HardwareAddr: attrs.HardwareAddr}
}

// hasRoomFor is false for the network's own address, and for IPv4's broadcast address.
func (n network) hasRoomFor(address netip.Addr) bool {
	all := plan.RangeOf(n.Prefix)
	return n.Contains(address) && address != all.First && (address != all.Last || address.Is6())
}

// linkOf gives nil for an address that is on none of the networks.
func (networks Networks) linkOf(address netip.Addr) *net.Interface {
	i := slices.IndexFunc(networks, func(n network) bool { return n.hasRoomFor(address) })
	if i < 0 {
		return nil
	}
	return networks[i].link
}

// owner gives the link that has the address itself, if any. No probe finds that.
func (networks Networks) owner(address netip.Addr) *net.Interface {
	i := slices.IndexFunc(networks, func(n network) bool { return n.Addr() == address })
	if i < 0 {
		return nil
	}
	return networks[i].link
}

// OnLink picks the ranges that lie, whole, on one of the networks.
func (networks Networks) OnLink(ranges plan.AddressRanges) plan.AddressRanges {
	return lists.Filter(ranges, func(r plan.AddressRange) bool {
		return slices.ContainsFunc(networks, func(n network) bool { return n.hasRoomFor(r.First) && n.hasRoomFor(r.Last) })
	})
}
