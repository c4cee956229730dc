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

	icmpEchoReply = 0
)

// icmpEcho is an echo request with no data: type 8, its checksum, and zero as ID and sequence number.
var icmpEcho = []byte{8, 0, 0xf7, 0xff, 0, 0, 0, 0}

// listen serves the sockets until they are closed.
func (p *pair) listen() {
	hear := func(ip net.IP) {
		source, _ := netip.AddrFromSlice(ip.To4())
		select {
		case p.heard <- source:
		default:
		}
	}
	go receive(p.answerer.udp, func(packet []byte, from net.Addr) {
		if string(packet) == question {
			_, _ = p.answerer.udp.WriteTo([]byte(answer), from) // the asker tries again
		}
	})
	go receive(p.asker.udp, func(packet []byte, from net.Addr) {
		if from, ok := from.(*net.UDPAddr); ok && string(packet) == answer {
			hear(from.IP)
		}
	})
	go receive(p.asker.icmp, func(packet []byte, from net.Addr) {
		if from, ok := from.(*net.IPAddr); ok && len(packet) > 0 && packet[0] == icmpEchoReply {
			hear(from.IP)
		}
	})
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

func (p *pair) reachEachOther(ctx context.Context) bool {
	return p.ask(ctx, []netip.Addr{p.answerer.ip}, nil)
}

// reachAny also pings each peer's end of the overlay. Its kernel answers there with no probe in place,
// and whatever its own filter does with forwarded traffic. The answerer is for peers that ignore pings.
func (p *pair) reachAny(ctx context.Context, peers []host.OverlayPeer) bool {
	var answerers, overlayEnds []netip.Addr
	for _, peer := range peers {
		answerers, overlayEnds = append(answerers, answererOf(peer.Pods)), append(overlayEnds, peer.Pods.Addr())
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
			_, _ = p.asker.udp.WriteTo([]byte(question), &net.UDPAddr{IP: ip.AsSlice(), Port: echoPort})
		}
		for _, ip := range byPing {
			_, _ = p.asker.icmp.WriteTo(icmpEcho, &net.IPAddr{IP: ip.AsSlice()})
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
