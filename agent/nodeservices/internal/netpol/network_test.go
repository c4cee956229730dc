//go:build e2e

package netpol

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// TestMain runs the tests again in a network namespace of their own, which stands for the host. They need root.
func TestMain(m *testing.M) {
	const inside = "SEALER_TEST_OWN_NETWORK"
	if links, _ := net.Interfaces(); os.Getenv(inside) != "" && len(links) > 0 && links[0].Flags&net.FlagUp == 0 {
		if err := exec.Command("ip", "link", "set", "lo", "up").Run(); err != nil {
			panic(err)
		}
		os.Exit(m.Run())
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "the tests in their own network namespace:", err)
		os.Exit(1)
	}
}

// namespace runs work on a thread in a network namespace. Sockets that are made there stay there.
type namespace struct {
	t      *testing.T
	thread int
	work   chan func()
}

func newNetns(t *testing.T, own bool) *namespace {
	n := &namespace{t: t, work: make(chan func())}
	go func() {
		// The thread ends with this goroutine.
		runtime.LockOSThread()
		for work := range n.work {
			work()
		}
	}()
	t.Cleanup(func() { close(n.work) })
	n.do(func() error {
		n.thread = unix.Gettid()
		if own {
			return unix.Unshare(unix.CLONE_NEWNET)
		}
		return nil
	})
	n.sh("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad; ip link set lo up")
	return n
}

func init() {
	// /proc/self/net is the main thread's, so no test may move that one.
	runtime.LockOSThread()
}

func (n *namespace) try(work func() error) error {
	done := make(chan error)
	n.work <- func() { done <- work() }
	return <-done
}

func (n *namespace) do(work func() error) {
	n.t.Helper()
	must(n.t, n.try(work))
}

func (n *namespace) sh(format string, args ...any) string {
	n.t.Helper()
	var output []byte
	script := fmt.Sprintf(format, args...)
	err := n.try(func() (err error) {
		output, err = exec.Command("sh", "-ec", script).CombinedOutput()
		return err
	})
	if err != nil {
		n.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// network is a host with pods on its bridge, and one namespace for all that lies beyond it.
type network struct {
	host, beyond *namespace
	// at has the namespace of each address.
	at map[netip.Addr]*namespace
}

// service leads to the server, on port 80.
var service = netip.MustParseAddr("10.96.0.7")

func newNetwork(t *testing.T, pods int) *network {
	n := &network{host: newNetns(t, false), beyond: newNetns(t, true), at: map[netip.Addr]*namespace{}}
	n.at[nodeIP] = n.host
	n.host.sh(
		`cd /proc/sys/net; for name in ipv4/ip_forward ipv6/conf/all/forwarding bridge/bridge-nf-call-ip*tables; do echo 1 >$name; done
ip link add cni0 address 02:00:00:00:00:01 up type bridge; ip addr add 10.244.1.1/24 dev cni0; ip addr add fd00:1::1/64 dev cni0
ip link add uplink up type veth peer name eth0 netns %d; ip addr add 192.0.2.1/24 dev uplink; ip addr add 2001:db8::1/64 dev uplink
ip route add default via 192.0.2.20; ip route add default via 2001:db8::20
nft 'table ip services {
	chain in { type nat hook prerouting priority -100; ip daddr %[2]s dnat to %[3]s; }
	chain out { type nat hook output priority -100; ip daddr %[2]s dnat to %[3]s; }
	chain back { type nat hook postrouting priority 100; ip saddr { %[3]s, 192.0.2.20 } ct status dnat masquerade; }
}'`,
		n.beyond.thread,
		service,
		serverIP,
	)
	t.Cleanup(func() { n.host.sh("nft flush ruleset; ip link del cni0; ip link del uplink") })
	n.beyond.sh(`ip link set eth0 up; ip addr add 192.0.2.20/24 dev eth0; ip addr add 2001:db8::20/64 dev eth0
ip route add default via 192.0.2.1; ip route add default via 2001:db8::1`)
	n.at[strangers[0]], n.at[strangers[2]] = n.beyond, n.beyond
	others := []netip.Addr{strangers[1]}
	for i := range remotePods {
		others = append(others, ipsOf(2, i)...)
	}
	for _, ip := range others {
		n.beyond.sh("ip addr add %s dev lo", ip)
		n.at[ip] = n.beyond
	}
	for i := range pods {
		n.addPod(t, fmt.Sprint("veth", i), ipsOf(1, i))
	}
	return n
}

// addPod does what the bridge plugin does.
func (n *network) addPod(t *testing.T, link string, ips []netip.Addr) {
	pod := newNetns(t, true)
	n.host.sh(
		"ip link add %[1]s up master cni0 type veth peer name eth0 netns %[2]d; bridge link set dev %[1]s hairpin on; ip neigh flush dev cni0",
		link,
		pod.thread,
	)
	t.Cleanup(func() { n.host.sh("ip link del %s || true", link) })
	pod.sh(
		"ip link set eth0 up; ip addr add %s/24 dev eth0; ip addr add %s/64 dev eth0; "+
			"ip route add default via 10.244.1.1; ip route add default via fd00:1::1",
		ips[0],
		ips[1],
	)
	n.at[ips[0]], n.at[ips[1]] = pod, pod
}

// serve echoes on port 80, by TCP and UDP.
func (n *namespace) serve() {
	var listener net.Listener
	var socket net.PacketConn
	n.do(func() (err error) {
		if listener, err = net.Listen("tcp", ":80"); err == nil {
			socket, err = net.ListenPacket("udp", ":80")
		}
		return err
	})
	n.t.Cleanup(func() {
		listener.Close()
		socket.Close()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	go func() {
		buffer := make([]byte, 16)
		for size, from, err := socket.ReadFrom(buffer); err == nil; size, from, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(buffer[:size], from)
		}
	}()
}

// patience is long for what is to succeed. What is to fail is given less: a slow machine can then hide a fault, but not make one up.
func patience(success bool) time.Duration {
	if success {
		return time.Minute
	}
	return 200 * time.Millisecond
}

// dial gives nil if there is no connection. to is an address, with a zone if it needs one.
func (n *network) dial(protocol string, from netip.Addr, to string, wait time.Duration) (conn net.Conn) {
	dialer := net.Dialer{Timeout: wait, LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
	if protocol == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: from.AsSlice()}
	}
	if strings.Contains(to, "%") {
		dialer.LocalAddr = nil
	}
	_ = n.at[from].try(func() (err error) {
		conn, err = dialer.Dial(protocol, net.JoinHostPort(to, "80"))
		return err
	})
	if conn != nil {
		n.host.t.Cleanup(func() { conn.Close() })
	}
	return conn
}

func echoes(conn net.Conn, wait time.Duration) bool {
	if conn == nil || conn.SetDeadline(time.Now().Add(wait)) != nil {
		return false
	}
	_, _ = conn.Write([]byte{1})
	_, err := conn.Read(make([]byte, 1))
	return err == nil
}

func (n *network) want(t *testing.T, want bool, what string, from netip.Addr, to any) {
	t.Helper()
	if echoes(n.dial("tcp", from, fmt.Sprint(to), patience(want)), patience(want)) != want {
		t.Errorf("%s: %s reaches %s: %t\n%s", what, from, to, !want, n.host.sh("nft list ruleset"))
	}
}
