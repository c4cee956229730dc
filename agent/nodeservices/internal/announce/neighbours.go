package announce

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

var (
	broadcast = net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	noOne     = make(net.HardwareAddr, len(broadcast))
)

// frame is an Ethernet frame to send. The kernel adds the header.
type frame struct {
	to      net.HardwareAddr
	payload []byte
}

// message is what ARP and NDP have in common. The sender has the address from, and looks for wanted; either may be missing.
type message struct {
	sender       net.HardwareAddr
	from, wanted netip.Addr
}

// protocol is ARP or NDP. own is this host's hardware address.
type protocol interface {
	etherType() int
	parse(payload []byte, sender net.HardwareAddr) message
	// probe asks for an address in a way that changes no neighbour's cache.
	probe(own net.HardwareAddr, address netip.Addr) []frame
	announce(own net.HardwareAddr, address netip.Addr) []frame
	answer(own net.HardwareAddr, question message) []frame
}

func protocolOf(address netip.Addr) protocol {
	if address.Is4() {
		return arpProtocol{}
	}
	return ndpProtocol{}
}

type arpProtocol struct{}

func (arpProtocol) etherType() int { return unix.ETH_P_ARP }

func (arpProtocol) parse(payload []byte, _ net.HardwareAddr) message {
	var p arp.Packet
	if p.UnmarshalBinary(payload) != nil || !p.SenderIP.Is4() || len(p.SenderHardwareAddr) != len(broadcast) {
		return message{}
	}
	m := message{sender: p.SenderHardwareAddr, from: p.SenderIP}
	// A request for the sender's own address is an announcement.
	if p.Operation == arp.OperationRequest && p.TargetIP != p.SenderIP {
		m.wanted = p.TargetIP
	}
	return m
}

func (arpProtocol) probe(own net.HardwareAddr, address netip.Addr) []frame {
	return arpFrame(broadcast, arp.OperationRequest, own, netip.IPv4Unspecified(), noOne, address)
}

// announce sends both forms, since some devices heed only one.
func (arpProtocol) announce(own net.HardwareAddr, address netip.Addr) []frame {
	return slices.Concat(
		arpFrame(broadcast, arp.OperationRequest, own, address, noOne, address),
		arpFrame(broadcast, arp.OperationReply, own, address, own, address),
	)
}

func (arpProtocol) answer(own net.HardwareAddr, question message) []frame {
	return arpFrame(question.sender, arp.OperationReply, own, question.wanted, question.sender, question.from)
}

func arpFrame(to net.HardwareAddr, op arp.Operation, own net.HardwareAddr, from netip.Addr, peer net.HardwareAddr, ip netip.Addr) []frame {
	p, err := arp.NewPacket(op, own, from, peer, ip)
	if err != nil {
		return nil
	}
	payload, _ := p.MarshalBinary() // it never fails
	return []frame{{to, payload}}
}

// ndpProtocol works below the kernel's IPv6, which would forward a solicitation that is sent to the floating address itself.
type ndpProtocol struct{}

// The offsets of an IPv6 header's fields.
const lengthOffset, nextHeaderOffset, hopLimitOffset, sourceOffset, destinationOffset = 4, 6, 7, 8, 24

// onlyNDP keeps all other IPv6 traffic in the kernel.
var onlyNDP = []bpf.Instruction{
	bpf.LoadAbsolute{Off: nextHeaderOffset, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.IPPROTO_ICMPV6, SkipFalse: 4},
	bpf.LoadAbsolute{Off: ipv6.HeaderLen, Size: 1},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(ipv6.ICMPTypeNeighborSolicitation), SkipTrue: 1},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(ipv6.ICMPTypeNeighborAdvertisement), SkipFalse: 1},
	bpf.RetConstant{Val: maxPayload},
	bpf.RetConstant{},
}

func (ndpProtocol) etherType() int { return unix.ETH_P_IPV6 }

func (ndpProtocol) parse(payload []byte, sender net.HardwareAddr) message {
	header, err := ipv6.ParseHeader(payload)
	// Any other hop limit shows that a router has passed it on.
	if err != nil || header.HopLimit != ndp.HopLimit || header.PayloadLen > len(payload)-ipv6.HeaderLen {
		return message{}
	}
	source, _ := netip.AddrFromSlice(header.Src)
	parsed, _ := ndp.ParseMessage(payload[ipv6.HeaderLen:][:header.PayloadLen]) // a bad one is of neither type
	switch m := parsed.(type) {
	case *ndp.NeighborSolicitation:
		return message{sender: sender, from: source, wanted: m.TargetAddress}
	case *ndp.NeighborAdvertisement:
		return message{sender: sender, from: m.TargetAddress}
	}
	return message{}
}

func (ndpProtocol) probe(_ net.HardwareAddr, address netip.Addr) []frame {
	group, _ := ndp.SolicitedNodeMulticast(address) // it is an IPv6 address
	return ndpFrame(multicastOf(group), netip.IPv6Unspecified(), group, &ndp.NeighborSolicitation{TargetAddress: address})
}

func (ndpProtocol) announce(own net.HardwareAddr, address netip.Addr) []frame {
	all := netip.IPv6LinkLocalAllNodes()
	return ndpFrame(multicastOf(all), address, all, advertisement(own, address, false))
}

func (p ndpProtocol) answer(own net.HardwareAddr, question message) []frame {
	if question.from.IsUnspecified() {
		return p.announce(own, question.wanted)
	}
	return ndpFrame(question.sender, question.wanted, question.from, advertisement(own, question.wanted, true))
}

func advertisement(own net.HardwareAddr, address netip.Addr, solicited bool) ndp.Message {
	return &ndp.NeighborAdvertisement{
		Solicited: solicited, Override: true, TargetAddress: address,
		Options: []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Target, Addr: own}},
	}
}

func multicastOf(group netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x33, 0x33}, group.AsSlice()[12:]...)
}

func ndpFrame(to net.HardwareAddr, source, destination netip.Addr, m ndp.Message) []frame {
	body, err := ndp.MarshalMessageChecksum(m, source, destination)
	if err != nil {
		return nil
	}
	header := make([]byte, ipv6.HeaderLen)
	header[0], header[nextHeaderOffset], header[hopLimitOffset] = ipv6.Version<<4, unix.IPPROTO_ICMPV6, ndp.HopLimit
	binary.BigEndian.PutUint16(header[lengthOffset:], uint16(len(body)))
	copy(header[sourceOffset:], source.AsSlice())
	copy(header[destinationOffset:], destination.AsSlice())
	return []frame{{to, append(header, body...)}}
}
