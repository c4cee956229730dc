//go:build e2e

package netpol

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
)

func newKernel(t *testing.T) *kernel {
	k := &kernel{log: slog.New(slog.DiscardHandler)}
	t.Cleanup(k.stopListening)
	return k
}

// wire sends one packet for each flow, by raw sockets, since this kernel may have no SCTP.
type wire struct {
	sockets map[string]*net.IPConn
	mu      sync.Mutex
	round   uint32
	arrived map[int]bool
}

const wireHeader = 20

func newWire(t *testing.T, n *network) *wire {
	w := &wire{sockets: map[string]*net.IPConn{}}
	for ip, ns := range n.at {
		for name, number := range protocols {
			var socket *net.IPConn
			ns.do(func() (err error) {
				socket, err = net.ListenIP(fmt.Sprint(map[bool]string{true: "ip4:", false: "ip6:"}[ip.Is4()], number), &net.IPAddr{IP: ip.AsSlice()})
				return err
			})
			t.Cleanup(func() { socket.Close() })
			w.sockets[ip.String()+string(name)] = socket
			go func() {
				packet := make([]byte, 128)
				for size, _, err := socket.ReadFrom(packet); err == nil; size, _, err = socket.ReadFrom(packet) {
					w.mu.Lock()
					if size == wireHeader+8 && binary.BigEndian.Uint32(packet[wireHeader:]) == w.round {
						w.arrived[int(binary.BigEndian.Uint32(packet[wireHeader+4:]))] = true
					}
					w.mu.Unlock()
				}
			}()
		}
	}
	return w
}

// check fails unless exactly the flows that are allowed arrive.
func (w *wire) check(t *testing.T, flows []flow, allowed func(flow) bool) {
	t.Helper()
	w.mu.Lock()
	w.round, w.arrived = w.round+1, map[int]bool{}
	w.mu.Unlock()
	var wrong []string
	for giveUp := time.Now().Add(patience(true)); time.Now().Before(giveUp); {
		for i, f := range flows {
			packet := make([]byte, wireHeader)
			binary.BigEndian.PutUint16(packet, 40000)
			binary.BigEndian.PutUint16(packet[2:], uint16(f.port))
			packet = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(packet, w.round), uint32(i))
			_, _ = w.sockets[f.from.String()+string(f.protocol)].WriteTo(packet, &net.IPAddr{IP: f.to.AsSlice()})
		}
		time.Sleep(20 * time.Millisecond)
		wrong = nil
		w.mu.Lock()
		for i, f := range flows {
			if want := allowed(f); w.arrived[i] != want {
				wrong = append(wrong, fmt.Sprint(f, " arrives: ", !want))
			}
		}
		w.mu.Unlock()
		// One that is missing may only have found a queue full.
		if !slices.ContainsFunc(wrong, func(s string) bool { return strings.HasSuffix(s, "false") }) {
			break
		}
	}
	if len(wrong) > 0 {
		t.Fatalf("%d flows are wrong, such as %s", len(wrong), wrong[0])
	}
}

func TestTheKernelAllowsWhatThePoliciesDo(t *testing.T) {
	n, k, flows := newNetwork(t, localPods), newKernel(t), allFlows()
	wire := newWire(t, n)
	wire.check(t, flows, func(flow) bool { return true })
	// Each world's rules replace the last one's.
	for seed := range uint64(60) {
		w := randomWorld(seed)
		must(t, k.write(Compile(w.inputs())))
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { wire.check(t, flows, w.allows) }) {
			t.Fatal(n.host.sh("nft list ruleset"))
		}
	}
	must(t, k.write(nil))
	wire.check(t, flows, func(flow) bool { return true })
}

// shopNetwork has the pods of shop, each with a server, as has the host.
func shopNetwork(t *testing.T) (*network, func(spec string)) {
	n, k := newNetwork(t, 2), newKernel(t)
	for _, ns := range []*namespace{n.host, n.beyond, n.at[serverIP], n.at[neighbourIP]} {
		ns.serve()
	}
	return n, func(spec string) { must(t, k.write(Compile(shop(spec).inputs()))) }
}

func TestServicesTheHostAndReplies(t *testing.T) {
	n, enforce := shopNetwork(t)
	n.at[serverIP].sh("ip addr add fe80::5/64 dev eth0")
	linkLocal := "fe80::5%" + strings.TrimSuffix(strings.Fields(n.at[neighbourIP].sh("ip -o link show eth0"))[0], ":")
	n.want(t, true, "with no policy", neighbourIP, linkLocal)

	enforce(denyAll)
	n.host.sh("ip neigh flush dev cni0")
	n.want(t, true, "a probe of the kubelet's", nodeIP, serverIP)
	n.want(t, true, "the host through a Service", nodeIP, service)
	n.at[ip("fd00:1::1")] = n.host
	n.want(t, true, "the host by IPv6", ip("fd00:1::1"), ipsOf(1, 0)[1])
	n.want(t, true, "a pod through its own Service", serverIP, service)
	n.want(t, false, "a neighbour through a Service", neighbourIP, service)
	n.want(t, false, "a pod to its host", serverIP, nodeIP)

	enforce(fromClients)
	n.want(t, true, "a client through a Service", clientIP, service)
	n.want(t, true, "an answer to an isolated pod", serverIP, strangers[0])
	n.want(t, true, "one from its neighbour, by IPv6", ipsOf(1, 0)[1], ipsOf(1, 1)[1])
	n.want(t, false, "a stranger whom a NodePort masquerades as the host", strangers[0], service)
	n.want(t, false, "a neighbour by the link-local address", neighbourIP, linkLocal)

	enforce("{policyTypes: [Egress], egress: [{to: [{podSelector: {matchLabels: {app: server}}}, {ipBlock: {cidr: 192.0.2.1/32}}]}]}")
	n.want(t, true, "a pod to the pods behind a Service", neighbourIP, service)
	n.want(t, true, "a pod to its host", neighbourIP, nodeIP)
	if block, found := firewall.ForwardBlock(t.Context(), netip.MustParsePrefix("10.244.0.0/16")); found {
		t.Errorf("the rules are taken for a firewall's: %s", block.Problem)
	}
}

func TestANewPolicyEndsUDPFlowsAndSparesTCPConnections(t *testing.T) {
	n, enforce := shopNetwork(t)
	enforce(fromClients)
	tcp, udp := n.dial("tcp", clientIP, serverIP.String(), patience(true)), n.dial("udp", clientIP, serverIP.String(), patience(true))
	if !echoes(tcp, patience(true)) || !echoes(udp, patience(true)) {
		t.Fatal("the client gets no answer")
	}
	enforce(denyAll)
	if !echoes(tcp, patience(true)) || echoes(udp, patience(false)) {
		t.Error("the TCP connection was cut, or the UDP flow goes on")
	}
}

func TestANewPodGetsNothingByTheRulesOfTheLastAtItsAddress(t *testing.T) {
	n, enforce := shopNetwork(t)
	enforce(fromClients)
	n.want(t, true, "the last", strangers[0], neighbourIP)
	n.host.sh("ip link del veth1")
	n.addPod(t, "vethnew", ipsOf(1, 1))
	n.at[neighbourIP].serve()
	for i, stranger := range []netip.Addr{strangers[0], strangers[2]} {
		n.want(t, false, "in", stranger, ipsOf(1, 1)[i])
		n.want(t, false, "out", ipsOf(1, 1)[i], stranger)
	}
	n.host.sh("nft delete table bridge %s; ip neigh flush dev cni0", host.PolicyFilter)
	n.want(t, true, "without the table of links", strangers[0], neighbourIP)
}

// IPVS sends a Service's packets on through the output hook, with no socket. So does dup, which this kernel has.
func TestWhatTheKernelSendsOnIsNotTakenForTheHosts(t *testing.T) {
	n, enforce := shopNetwork(t)
	n.host.sh("nft 'table ip resend { chain in { type filter hook prerouting priority 0; udp dport 80 dup to ip daddr drop; }; }'")
	n.host.sh("ip route add 10.244.2.0/24 dev uplink")
	want := func(want bool, from, to netip.Addr) {
		t.Helper()
		if echoes(n.dial("udp", from, to.String(), patience(true)), patience(want)) != want {
			t.Errorf("%s reaches %s: %t", from, to, !want)
		}
	}
	enforce(fromClients)
	want(true, clientIP, serverIP)
	want(false, strangers[0], serverIP)
	want(true, neighbourIP, strangers[0])
	enforce("{policyTypes: [Egress]}")
	want(false, neighbourIP, strangers[0])
}

func TestAFrameWithAVLANTagIsDropped(t *testing.T) {
	n, enforce := shopNetwork(t)
	enforce(fromClients)
	n.at[neighbourIP].do(func() error {
		link, err := net.InterfaceByName("eth0")
		if err != nil {
			return err
		}
		socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
		if err != nil {
			return err
		}
		defer unix.Close(socket)
		bridge := []byte{2, 0, 0, 0, 0, 1}
		frame := slices.Concat(bridge, link.HardwareAddr, bigEndian(unix.ETH_P_8021Q), bigEndian(0), bigEndian(unix.ETH_P_IP), make([]byte, 46))
		return unix.Sendto(socket, frame, 0, &unix.SockaddrLinklayer{Ifindex: link.Index})
	})
	eventually(t, "it is counted", func() bool {
		return strings.Contains(n.host.sh("nft list chain bridge sealer-policy from-links | grep 'ether type'"), "packets 1 ")
	})
}

func TestNoPacketSlipsThroughWhileTheRulesChange(t *testing.T) {
	n, enforce := shopNetwork(t)
	enforce(fromClients)
	shut, open := n.dial("udp", strangers[0], serverIP.String(), patience(true)), n.dial("udp", clientIP, serverIP.String(), patience(true))
	done, lost := make(chan struct{}), make(chan bool)
	go func() {
		for answered := true; ; answered = answered && echoes(open, patience(true)) {
			select {
			case <-done:
				lost <- !answered
				return
			default:
				_, _ = shut.Write([]byte{1})
			}
		}
	}()
	for i := range 50 {
		enforce(strings.Replace(fromClients, "from: [", fmt.Sprintf("from: [{ipBlock: {cidr: 203.0.113.%d/32}}, ", i), 1))
	}
	close(done)
	if <-lost || echoes(shut, patience(false)) {
		t.Error("an allowed datagram was lost, or a forbidden one answered")
	}
}

func TestLargeSetsAndManyRulesArriveWhole(t *testing.T) {
	n, enforce := shopNetwork(t)
	var peers, ports []string
	for i := range 6000 {
		peers = append(peers, fmt.Sprintf("{ipBlock: {cidr: 10.%d.%d.0/25}}", i/256, i%256))
		ports = append(ports, "{port: "+strconv.Itoa(6079-i)+"}")
	}
	// The client is the last element of the set, and its port has the last rule.
	enforce(fmt.Sprintf("{policyTypes: [Ingress], ingress: [{from: [%s, {podSelector: {}}], ports: [{port: 80}]}, "+
		"{from: [{ipBlock: {cidr: 198.51.100.255/32}}], ports: [%s]}]}", strings.Join(peers, ", "), strings.Join(ports, ", ")))
	n.want(t, true, "the last element", clientIP, serverIP)
	n.want(t, true, "the last rule", strangers[1], serverIP)
	n.want(t, false, "neither", strangers[0], serverIP)
}

func TestTheRulesComeBackAndGo(t *testing.T) {
	n, _ := shopNetwork(t)
	m := newMachine(t, shop(denyAll))
	stop := m.start(Run)
	m.awaitHealth("")
	saved := t.TempDir() + "/saved.nft"
	n.host.sh("{ echo flush ruleset; nft list ruleset; } >%s", saved)
	m.api.put(policyOf("x", fromClients))
	n.want(t, true, "after a change", clientIP, serverIP)
	for _, damage := range []string{"flush ruleset", "flush table inet sealer-policy", "delete table bridge sealer-policy", "-f " + saved} {
		before := string(stampIn(nftables.TableFamilyINet))
		n.host.sh("nft %s", damage)
		eventually(t, "the rules are back after nft "+damage, func() bool {
			now := string(stampIn(nftables.TableFamilyINet))
			return now != "" && now != before && !strings.Contains(n.host.sh("cat %s", saved), now[2:len(now)-1])
		})
		n.want(t, true, damage, clientIP, serverIP)
		n.want(t, false, damage, strangers[0], serverIP)
	}
	stop()
	n.want(t, false, "with the service stopped", strangers[0], serverIP)
	must(t, Remove(m.StateFile))
	if tables := n.host.sh("nft list tables"); strings.Contains(tables, "sealer") {
		t.Errorf("these are left: %s", tables)
	}
}

func TestAFlushRaisesASignal(t *testing.T) {
	n, k, changed := newNetwork(t, 0), newKernel(t), make(chan struct{}, 1)
	k.changed = changed
	must(t, k.write(Compile(shop(denyAll).inputs())))
	<-changed
	n.host.sh("nft flush ruleset")
	eventually(t, "there is a signal", func() bool { return len(changed) > 0 })
	if k.intact() {
		t.Error("the flush is not seen")
	}
}

func TestTheTrialLeavesNothing(t *testing.T) {
	filter, links := TryKernel()
	if tables := newNetns(t, false).sh("nft list tables"); filter != nil || links != nil || tables != "" {
		t.Errorf("got %v and %v, and the tables %q", filter, links, tables)
	}
}
