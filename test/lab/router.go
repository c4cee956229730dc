//go:build linux

package lab

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/net/ipv6"
)

// Advertise sends one router advertisement on a link of the lab. Hosts that take it route through the lab,
// and make themselves an address in the /64, for an hour.
func Advertise(link string, prefix netip.Prefix) error {
	if err := Require(); err != nil {
		return err
	}
	conn, err := net.ListenPacket("ip6:ipv6-icmp", "::")
	if err != nil {
		return err
	}
	defer conn.Close()
	// The layout is that of RFC 4861, 4.2 and 4.6.2. The kernel fills in the checksum.
	const hour, prefixOption, onLinkAndAutonomous = 3600, 3, 0xc0
	packet := make([]byte, 48)
	packet[0] = byte(ipv6.ICMPTypeRouterAdvertisement)
	binary.BigEndian.PutUint16(packet[6:], hour)
	copy(packet[16:], []byte{prefixOption, 4, byte(prefix.Bits()), onLinkAndAutonomous})
	binary.BigEndian.PutUint32(packet[20:], hour)
	binary.BigEndian.PutUint32(packet[24:], hour)
	copy(packet[32:], prefix.Addr().AsSlice())
	// Hosts take only a packet that no router can have passed on.
	limitErr := ipv6.NewPacketConn(conn).SetMulticastHopLimit(255)
	_, err = conn.WriteTo(packet, &net.IPAddr{IP: net.IPv6linklocalallnodes, Zone: link})
	return errors.Join(limitErr, err)
}
