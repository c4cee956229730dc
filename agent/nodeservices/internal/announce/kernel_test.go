//go:build e2e

package announce

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// namespace is a network namespace with no name, which lasts as long as its one thread.
type namespace struct {
	work   chan func()
	thread int
	// link is that of a machine.
	link netlink.Link
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNamespace(t *testing.T) *namespace {
	n, made := &namespace{work: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine
		n.thread = unix.Gettid()
		made <- unix.Unshare(unix.CLONE_NEWNET)
		for work := range n.work {
			work()
		}
	}()
	t.Cleanup(func() { close(n.work) })
	check(t, <-made)
	return n
}

func (n *namespace) do(t *testing.T, work func() error) {
	t.Helper()
	done := make(chan error)
	n.work <- func() { done <- work() }
	check(t, <-done)
}

// addMachine plugs the machine with this number into the bridge of n.
func (n *namespace) addMachine(t *testing.T, bridge netlink.Link, number int) *namespace {
	m := newNamespace(t)
	n.do(t, func() error {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.Flags, attrs.MasterIndex = fmt.Sprint("port", number), net.FlagUp, bridge.Attrs().Index
		port := netlink.NewVeth(attrs)
		port.PeerName, port.PeerNamespace = "eth0", netlink.NsPid(m.thread)
		return netlink.LinkAdd(port)
	})
	m.do(t, func() (err error) {
		m.link, err = netlink.LinkByName("eth0")
		return err
	})
	m.do(t, func() error { return netlink.LinkSetUp(m.link) })
	for _, format := range []string{"192.0.2.%d/24", "2001:db8::%d/64"} {
		address, err := netlink.ParseAddr(fmt.Sprintf(format, number))
		check(t, err)
		address.Flags = unix.IFA_F_NODAD
		m.do(t, func() error { return netlink.AddrAdd(m.link, address) })
	}
	return m
}

// cached gives the hardware address that the machine's kernel has for a neighbour. With ask, it sends there first.
func (n *namespace) cached(t *testing.T, address netip.Addr, ask bool) (hardware string) {
	n.do(t, func() error {
		if conn, err := net.Dial("udp", netip.AddrPortFrom(address, 9).String()); err == nil {
			defer conn.Close()
			if ask {
				_, _ = conn.Write([]byte{0})
			}
		}
		neighbours, err := netlink.NeighList(n.link.Attrs().Index, netlink.FAMILY_ALL)
		if i := slices.IndexFunc(neighbours, func(n netlink.Neigh) bool { return n.IP.Equal(address.AsSlice()) }); i >= 0 {
			hardware = neighbours[i].HardwareAddr.String()
		}
		return err
	})
	return hardware
}

func (n *namespace) hardware() string { return n.link.Attrs().HardwareAddr.String() }

func (n *namespace) announce(t *testing.T, offers map[netip.Addr]Offer) (_ *Announcer, stop func()) {
	a := New(slog.New(slog.DiscardHandler))
	a.Offer("test", offers)
	ctx, cancel := context.WithCancel(context.Background())
	n.work <- func() { a.Run(ctx, "cluster", n.hardware()) }
	stop = sync.OnceFunc(func() {
		cancel()
		n.work <- func() {}
	})
	t.Cleanup(stop)
	return a, stop
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// TestARealKernelFollowsTheHolder needs root, and sends nothing outside its own namespaces.
func TestARealKernelFollowsTheHolder(t *testing.T) {
	for _, pair := range [][2]string{{"192.0.2.10", "192.0.2.3"}, {"2001:db8::10", "2001:db8::3"}} {
		t.Run(pair[0], func(t *testing.T) {
			t.Parallel()
			address, taken := netip.MustParseAddr(pair[0]), netip.MustParseAddr(pair[1])
			wiring, bridge := newNamespace(t), &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
			bridge.Name, bridge.Flags = "switch", net.FlagUp
			wiring.do(t, func() error { return netlink.LinkAdd(bridge) })
			one, two, client := wiring.addMachine(t, bridge, 1), wiring.addMachine(t, bridge, 2), wiring.addMachine(t, bridge, 3)
			inUse := func(m *namespace) (found map[netip.Addr]string) {
				m.do(t, func() error {
					networks, err := FindNetworks()
					if err == nil {
						found, err = networks.InUse(t.Context(), []netip.Addr{address, taken})
					}
					return err
				})
				return found
			}
			await(t, "a probe finds the client, and only it", func() bool {
				found := inUse(one)
				return len(found) == 1 && found[taken] == client.hardware()
			})

			offers := map[netip.Addr]Offer{address: fit, taken: fit}
			first, stopFirst := one.announce(t, offers)
			await(t, "the client resolves the address", func() bool { return client.cached(t, address, true) == one.hardware() })
			await(t, "the client's own address is left to it", func() bool {
				state := first.State(taken)
				return state.Stranger == client.hardware() && state.Role == Standby
			})
			await(t, "a probe finds the holder", func() bool { return inUse(two)[address] == one.hardware() })

			two.announce(t, offers)
			stopFirst()
			await(t, "the client is told of the move", func() bool { return client.cached(t, address, false) == two.hardware() })
		})
	}
}
