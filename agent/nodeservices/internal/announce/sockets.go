package announce

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/mdlayher/ndp"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	maxPayload = 1500
	// sendTimeout keeps a link whose queue is stuck from holding up the others.
	sendTimeout = 50 * time.Millisecond
)

// socket sends and receives the frames of one EtherType on one link.
type socket struct {
	*packet.Conn
	// broken is set when reading has failed, as it does when the link goes down.
	broken atomic.Bool
}

// openSocket calls receive, from another goroutine, until the socket is closed or broken.
func openSocket(link *net.Interface, etherType int, receive func(_ *socket, payload []byte, sender net.HardwareAddr)) (*socket, error) {
	var config packet.Config
	if etherType == unix.ETH_P_IPV6 {
		config.Filter, _ = bpf.Assemble(onlyNDP) // a test assembles it too
	}
	conn, err := packet.Listen(link, packet.Datagram, etherType, &config)
	if err != nil {
		return nil, fmt.Errorf("open a packet socket on %s: %w", link.Name, err)
	}
	s := &socket{Conn: conn}
	go func() {
		defer s.broken.Store(true)
		buffer := make([]byte, maxPayload)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			receive(s, buffer[:n], from.(*packet.Addr).HardwareAddr)
		}
	}()
	return s, nil
}

// send takes a failure for a frame that was lost on the wire.
func (s *socket) send(frames []frame) {
	for _, f := range frames {
		_ = s.SetWriteDeadline(time.Now().Add(sendTimeout))
		_, _ = s.WriteTo(f.payload, &packet.Addr{HardwareAddr: f.to})
	}
}

// joinSolicitations has the link, and a switch that snoops, deliver the solicitations for an IPv6 address until it is closed.
func joinSolicitations(link *net.Interface, address netip.Addr) (io.Closer, error) {
	group, err := ndp.SolicitedNodeMulticast(address)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open an IPv6 socket: %w", err)
	}
	membership := os.NewFile(uintptr(fd), group.String())
	request := &unix.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(link.Index)}
	if err := unix.SetsockoptIPv6Mreq(fd, unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP, request); err != nil {
		membership.Close()
		return nil, fmt.Errorf("join %s on %s: %w", group, link.Name, err)
	}
	return membership, nil
}

// inUse keeps open what was asked for since the last sweep.
type inUse[K comparable, V io.Closer] struct {
	open map[K]V
	used map[K]bool
}

func newInUse[K comparable, V io.Closer]() inUse[K, V] {
	return inUse[K, V]{open: map[K]V{}, used: map[K]bool{}}
}

func (u inUse[K, V]) get(key K, open func() (V, error)) (V, error) {
	u.used[key] = true
	if value, found := u.open[key]; found {
		return value, nil
	}
	value, err := open()
	if err == nil {
		u.open[key] = value
	}
	return value, err
}

func (u inUse[K, V]) close(key K) {
	_ = u.open[key].Close() // nothing is buffered
	delete(u.open, key)
}

func (u inUse[K, V]) sweep() {
	for key := range u.open {
		if !u.used[key] {
			u.close(key)
		}
	}
	clear(u.used)
}
