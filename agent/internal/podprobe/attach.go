package podprobe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

var errNoAddress = errors.New("the pod subnet has no free address")

// pair is two stand-ins for pods: one asks, and the other answers it and those of other hosts.
type pair struct {
	network  Network
	plugins  string
	attached time.Time

	asker, answerer pod
	// heard gets the source of each answer.
	heard chan netip.Addr
}

// pod is a network namespace with no name, so it goes, with its link, when these are closed.
type pod struct {
	namespace *os.File
	// sockets has those of IPv4 and, with dual stack, those of IPv6.
	sockets  []sockets
	ip, ipV6 netip.Addr
}

type sockets struct{ udp, icmp net.PacketConn }

// answererOf is where a host's answerer is, unless a real pod had that address first.
func answererOf(subnet netip.Prefix) netip.Addr {
	if subnet.Addr().Is6() {
		// The smallest IPv6 subnet has 256 addresses.
		address := subnet.Masked().Addr().As16()
		address[15] = 0xfe
		return netip.AddrFrom16(address)
	}
	size := 1 << (32 - subnet.Bits())
	return plan.Subnet(subnet.Masked(), 32, size-2).Addr()
}

// pluginStamp changes when a plugin is replaced.
func pluginStamp(dir string) (stamp string) {
	for _, name := range host.CNIPlugins {
		var stat unix.Stat_t
		_ = unix.Stat(filepath.Join(dir, name), &stat) // a missing one has the zero stamp
		stamp += fmt.Sprintln(stat.Ino, stat.Ctim)
	}
	return stamp
}

func (p *pair) madeFrom(network Network) bool {
	return p.network == network && p.plugins == pluginStamp(network.PluginDir)
}

func attachPair(ctx context.Context, network Network) (*pair, error) {
	p := &pair{network: network, plugins: pluginStamp(network.PluginDir), attached: time.Now(), heard: make(chan netip.Addr, 4*mostPeers)}
	if errs := host.CheckCNIPlugins(ctx, network.PluginDir); len(errs) > 0 {
		return nil, fmt.Errorf("%w; %s", errs[0], host.CNIPluginRemedy)
	}
	var answerers, askers []netip.Addr
	for _, subnet := range plan.RangesOf(network.Subnet, network.SubnetV6) {
		answerers, askers = append(answerers, answererOf(subnet)), append(askers, answererOf(subnet).Prev())
	}
	err := p.answerer.attach(ctx, network, host.ProbeIDPrefix+"answerer", answerers)
	if err == nil {
		err = p.asker.attach(ctx, network, host.ProbeIDPrefix+"asker", askers)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("attach a test pod with the CNI plugins in %s: %w", network.PluginDir, err)
	}
	p.listen()
	return p, nil
}

func (p *pair) close() {
	for _, pod := range []pod{p.asker, p.answerer} {
		for _, family := range pod.sockets {
			for _, socket := range []net.PacketConn{family.udp, family.icmp} {
				if socket != nil {
					socket.Close()
				}
			}
		}
		if pod.namespace != nil {
			pod.namespace.Close()
		}
	}
}

// attach runs the conflist's first plugin, which makes the link. The others only add host ports.
func (p *pod) attach(ctx context.Context, network Network, id string, wanted []netip.Addr) error {
	list, err := libcni.NetworkConfFromBytes([]byte(network.Conflist))
	if err != nil {
		return err
	}
	plugin, err := libcni.InjectConf(list.Plugins[0], map[string]any{"name": list.Name, "cniVersion": list.CNIVersion})
	if err != nil {
		return err
	}
	asking, err := libcni.InjectConf(plugin, map[string]any{"args": map[string]any{"cni": map[string]any{"ips": wanted}}})
	if err != nil {
		return err
	}
	program := filepath.Join(network.PluginDir, plugin.Network.Type)
	// The address may still be leased to the namespace of an earlier process.
	args := invoke.Args{Command: "DEL", ContainerID: id, IfName: "eth0", Path: network.PluginDir}
	if err := invoke.ExecPluginWithoutResult(ctx, program, plugin.Bytes, &args, nil); err != nil {
		return err
	}
	if err := p.open(network.SubnetV6.IsValid()); err != nil {
		return err
	}
	args.Command, args.NetNS = "ADD", fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), p.namespace.Fd())
	result, err := invoke.ExecPluginWithResult(ctx, program, asking.Bytes, &args, nil)
	if err != nil {
		// A real pod may have that address. The plugin leaves its link behind when it gets none.
		args.Command = "DEL"
		if err = invoke.ExecPluginWithoutResult(ctx, program, plugin.Bytes, &args, nil); err == nil {
			args.Command = "ADD"
			result, err = invoke.ExecPluginWithResult(ctx, program, plugin.Bytes, &args, nil)
		}
	}
	if err != nil {
		if strings.Contains(err.Error(), "no IP addresses available") {
			return errNoAddress
		}
		return err
	}
	current, err := types100.GetResult(result)
	if err != nil || len(current.IPs) < len(wanted) {
		return errors.Join(errors.New("the plugin gave no address"), err)
	}
	p.ip, _ = netip.AddrFromSlice(current.IPs[0].Address.IP.To4())
	if len(wanted) > 1 {
		p.ipV6, _ = netip.AddrFromSlice(current.IPs[1].Address.IP)
	}
	return nil
}

// open makes the namespace and its sockets, which stay in it when the thread has left.
func (p *pod) open(dualStack bool) error {
	const threadNamespace = "/proc/thread-self/ns/net"
	done := make(chan error, 1)
	go func() {
		// A thread that cannot return to the host's namespace stays locked, and ends with this goroutine.
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			done <- fmt.Errorf("make a network namespace: %w", err)
			return
		}
		var errs [4]error
		p.namespace, errs[0] = os.Open(threadNamespace)
		errs[1] = p.openSockets("udp4", "ip4:icmp", "0.0.0.0")
		if dualStack {
			errs[2] = p.openSockets("udp6", "ip6:ipv6-icmp", "::")
		}
		errs[3] = unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)
		if errs[3] == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(errs[:]...)
	}()
	return <-done
}

func (p *pod) openSockets(udpNetwork, icmpNetwork, anyAddress string) error {
	udp, udpErr := net.ListenPacket(udpNetwork, fmt.Sprint(":", echoPort))
	icmp, icmpErr := net.ListenPacket(icmpNetwork, anyAddress)
	p.sockets = append(p.sockets, sockets{udp, icmp})
	return errors.Join(udpErr, icmpErr)
}
