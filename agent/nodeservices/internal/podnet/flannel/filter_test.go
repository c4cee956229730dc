package flannel

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/podnet"
	"github.com/sealer-seed/sealer/plan"
)

// ruleset takes a batch in the kernel's place.
type ruleset struct {
	pending, rules []*nftables.Rule
	nodes          []nftables.SetElement
}

func (*ruleset) AddTable(t *nftables.Table) *nftables.Table { return t }

func (*ruleset) AddChain(c *nftables.Chain) *nftables.Chain { return c }

func (*ruleset) FlushChain(*nftables.Chain) {}

func (s *ruleset) DelTable(*nftables.Table) { *s = ruleset{} }

func (s *ruleset) AddSet(_ *nftables.Set, elements []nftables.SetElement) error {
	s.nodes = append(s.nodes, elements...)
	return nil
}

func (s *ruleset) AddRule(r *nftables.Rule) *nftables.Rule {
	s.pending = append(s.pending, r)
	return r
}

func (s *ruleset) Flush() error {
	s.rules, s.pending = append(s.rules, s.pending...), nil
	return nil
}

const thisNode, otherNode, stranger, ownPod, otherPod = "192.0.2.1", "192.0.2.2", "192.0.2.99", "100.64.1.5", "100.64.2.5"

// packet is a UDP datagram that comes in by a link. It exists only in memory.
type packet struct {
	link, from, to string
	port           uint16
	// routedBack means that the host would send an answer by the same link.
	routedBack bool
}

func (s *ruleset) drops(p packet) bool {
	next := nftables.ChainHookPostrouting
	if p.to == thisNode {
		next = nftables.ChainHookInput
	}
	return slices.ContainsFunc(s.rules, func(r *nftables.Rule) bool {
		hook := *r.Chain.Hooknum
		return (hook == *nftables.ChainHookPrerouting || hook == *next) && s.dropsBy(r, p)
	})
}

func (s *ruleset) dropsBy(rule *nftables.Rule, p packet) bool {
	headers := map[expr.PayloadBase][]byte{
		expr.PayloadBaseNetworkHeader: slices.Concat(
			make([]byte, 12),
			netip.MustParseAddr(p.from).AsSlice(),
			netip.MustParseAddr(p.to).AsSlice(),
		),
		expr.PayloadBaseTransportHeader: binary.BigEndian.AppendUint16(make([]byte, 2), p.port),
	}
	facts := map[expr.MetaKey][]byte{
		expr.MetaKeyL4PROTO: {unix.IPPROTO_UDP},
		expr.MetaKeyIIFNAME: append([]byte(p.link), make([]byte, unix.IFNAMSIZ-len(p.link))...),
	}
	var register []byte
	for _, e := range rule.Exprs {
		switch e := e.(type) {
		case *expr.Meta:
			register = facts[e.Key]
		case *expr.Payload:
			register = slices.Clone(headers[e.Base][e.Offset:][:e.Len])
		case *expr.Bitwise:
			for i := range register {
				register[i] = register[i]&e.Mask[i] ^ e.Xor[i]
			}
		case *expr.Fib:
			register = make([]byte, 4)
			if p.routedBack {
				register[0] = 1
			}
		case *expr.Lookup:
			if slices.ContainsFunc(s.nodes, func(node nftables.SetElement) bool { return bytes.Equal(node.Key, register) }) == e.Invert {
				return false
			}
		case *expr.Cmp:
			if bytes.Equal(register, e.Data) != (e.Op == expr.CmpOpEq) {
				return false
			}
		case *expr.Verdict:
			return e.Kind == expr.VerdictDrop
		}
	}
	return false
}

func TestOnlyNodesReachThePodNetwork(t *testing.T) {
	const metadataService = "198.51.100.200"
	c := podnet.Config{
		PodCIDR:       netip.MustParsePrefix("100.64.0.0/10"),
		MetadataGuard: metadata.Guard{Service: netip.MustParseAddr(metadataService), Host: netip.MustParseAddr(thisNode)},
	}
	var s ruleset
	// The stranger was a Node once.
	for _, peer := range []string{stranger, otherNode} {
		if err := writeFilter(&s, c, []host.OverlayPeer{{IP: netip.MustParseAddr(peer)}}); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		packet
		dropped bool
	}{
		"a Node's VXLAN":                     {packet{"eth0", otherNode, thisNode, plan.VXLANPort, true}, false},
		"a stranger's VXLAN":                 {packet{"eth0", stranger, thisNode, plan.VXLANPort, true}, true},
		"a stranger's other traffic":         {packet{"eth0", stranger, thisNode, 53, true}, false},
		"a pod's VXLAN to a Node":            {packet{host.PodBridge, ownPod, otherNode, plan.VXLANPort, true}, true},
		"a pod's VXLAN to elsewhere":         {packet{host.PodBridge, ownPod, stranger, plan.VXLANPort, true}, false},
		"a pod of this host":                 {packet{host.PodBridge, ownPod, otherPod, 53, true}, false},
		"a pod of another host":              {packet{host.OverlayLink, otherPod, ownPod, 53, false}, false},
		"a pod's address on the host's link": {packet{"eth0", otherPod, ownPod, 53, false}, true},
		"a part of the range that is routed": {packet{"eth1", "100.127.0.1", ownPod, 53, true}, false},
		"a pod's call for metadata":          {packet{host.PodBridge, ownPod, metadataService, 80, true}, true},
	} {
		if got := s.drops(c.packet); got != c.dropped {
			t.Errorf("%s: dropped is %t", name, got)
		}
	}
}
