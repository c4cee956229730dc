package podprobe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// echoPort is open only inside the probe's namespaces.
	echoPort         = host.ProbePort
	question, answer = "sealer probe?", "sealer probe!"

	tries       = 4
	resendAfter = 400 * time.Millisecond
	dialTimeout = 1500 * time.Millisecond // allows one lost SYN
)

// pings has, for IPv4 and IPv6, an echo request with no data and zero as ID and sequence number, and the type of its reply.
// The kernel fills in the checksum of the second.
var pings = [2]struct {
	request []byte
	reply   byte
}{{[]byte{8, 0, 0xf7, 0xff, 0, 0, 0, 0}, 0}, {[]byte{128, 0, 0, 0, 0, 0, 0, 0}, 129}}

// familyOf is an index into pings and a pod's sockets.
func familyOf(ip netip.Addr) int {
	if ip.Is6() {
		return 1
	}
	return 0
}

// listen serves the sockets until they are closed.
func (p *pair) listen() {
	hear := func(ip net.IP) {
		source, _ := netip.AddrFromSlice(ip)
		select {
		case p.heard <- source.Unmap():
		default:
		}
	}
	for family, asker := range p.asker.sockets {
		answerer := p.answerer.sockets[family]
		go receive(answerer.udp, func(packet []byte, from net.Addr) {
			if string(packet) == question {
				_, _ = answerer.udp.WriteTo([]byte(answer), from) // the asker tries again
			}
		})
		go receive(asker.udp, func(packet []byte, from net.Addr) {
			if from, ok := from.(*net.UDPAddr); ok && string(packet) == answer {
				hear(from.IP)
			}
		})
		go receive(asker.icmp, func(packet []byte, from net.Addr) {
			if from, ok := from.(*net.IPAddr); ok && len(packet) > 0 && packet[0] == pings[family].reply {
				hear(from.IP)
			}
		})
	}
}

func receive(socket net.PacketConn, handle func(packet []byte, from net.Addr)) {
	for buffer := make([]byte, 256); ; {
		if n, from, err := socket.ReadFrom(buffer); err == nil {
			handle(buffer[:n], from)
		} else if errors.Is(err, net.ErrClosed) {
			return
		}
	}
}

func (p *pair) reach(ctx context.Context, answerer netip.Addr) bool {
	return p.ask(ctx, []netip.Addr{answerer}, nil)
}

// reachAny also pings each peer's end of the overlay. Its kernel answers there with no probe in place,
// and whatever its own filter does with forwarded traffic. The answerer is for peers that ignore pings.
func (p *pair) reachAny(ctx context.Context, peers []host.OverlayPeer) bool {
	var answerers, overlayEnds []netip.Addr
	for _, peer := range peers {
		if !peer.Pods.IsValid() {
			continue
		}
		end := peer.Pods.Addr()
		if end.Is6() {
			end = host.PodGatewayV6(peer.Pods)
		}
		answerers, overlayEnds = append(answerers, answererOf(peer.Pods)), append(overlayEnds, end)
	}
	return p.ask(ctx, answerers, overlayEnds)
}

// ask reports whether any of the addresses answers. A packet that cannot be sent is one that is not answered.
func (p *pair) ask(ctx context.Context, byUDP, byPing []netip.Addr) bool {
	for len(p.heard) > 0 {
		<-p.heard
	}
	for range tries {
		for _, ip := range byUDP {
			_, _ = p.asker.sockets[familyOf(ip)].udp.WriteTo([]byte(question), &net.UDPAddr{IP: ip.AsSlice(), Port: echoPort})
		}
		for _, ip := range byPing {
			_, _ = p.asker.sockets[familyOf(ip)].icmp.WriteTo(pings[familyOf(ip)].request, &net.IPAddr{IP: ip.AsSlice()})
		}
		for resend := time.After(resendAfter); resend != nil; {
			select {
			case source := <-p.heard:
				if slices.Contains(byUDP, source) || slices.Contains(byPing, source) {
					return true
				}
			case <-resend:
				resend = nil
			case <-ctx.Done():
				return false
			}
		}
	}
	return false
}

// running gives the addresses of the peers whose agents take a connection outside the pod network.
func running(ctx context.Context, peers []host.OverlayPeer) []string {
	found := make([]string, len(peers))
	var dials sync.WaitGroup
	for i, peer := range peers {
		dials.Go(func() {
			dialer := net.Dialer{Timeout: dialTimeout}
			if conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(peer.IP, plan.AgentPort).String()); err == nil {
				conn.Close()
				found[i] = peer.IP.String()
			}
		})
	}
	dials.Wait()
	return slices.DeleteFunc(found, func(address string) bool { return address == "" })
}
