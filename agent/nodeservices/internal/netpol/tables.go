package netpol

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

// table is the whole content of an nftables table. It uses only what old kernels have, and no fib, which some new ones lack.
type table struct {
	*nftables.Table
	chains []*nftables.Chain
	rules  []*nftables.Rule
	// sets are named after their content, so one that the kernel has already need not be sent again.
	sets map[string]set
}

type set struct {
	*nftables.Set
	// elements is called only if the set is sent.
	elements func() []nftables.SetElement
}

func newTable(name string, family nftables.TableFamily) *table {
	return &table{Table: &nftables.Table{Name: name, Family: family}, sets: map[string]set{}}
}

// match is a part of a rule.
type match = []expr.Any

// family says where a packet has its addresses.
type family struct {
	protocol            uint8
	etherType           uint16
	addressType         nftables.SetDatatype
	source, destination uint32
}

var families = []family{
	{unix.NFPROTO_IPV4, unix.ETH_P_IP, nftables.TypeIPAddr, 12, 16},
	{unix.NFPROTO_IPV6, unix.ETH_P_IPV6, nftables.TypeIP6Addr, 8, 24},
}

func (f family) has(ip netip.Addr) bool { return ip.BitLen() == 8*int(f.addressType.Bytes) }

// afterIPVS is a priority on the input hook at which IPVS has taken the packets for Services, which then pass the output hook.
const afterIPVS = 110

// filterTable sees each packet once a Service's address is translated, and before masquerading hides its source. The bridge hands
// it the traffic between pods of this host too. Each direction has its own base chains, as a packet must pass both.
func filterTable(name string, r *Ruleset) *table {
	t := newTable(name, nftables.TableFamilyINet)
	pods := slices.SortedFunc(maps.Keys(r.Links), netip.Addr.Compare)
	egress := t.addFilter("from-pods", r.Egress, pods, func(pods Addresses) Rule { return Rule{From: pods} })
	ingress := t.addFilter("to-pods", r.Ingress, pods, func(pods Addresses) Rule { return Rule{To: pods} })
	fromBridge, toBridge := metaIs(expr.MetaKeyIIFNAME, linkName(host.PodBridge)), metaIs(expr.MetaKeyOIFNAME, linkName(host.PodBridge))
	t.add(t.hook("egress-forward", nftables.ChainHookForward, 0), fromBridge, goTo(egress))
	t.add(t.hook("egress-input", nftables.ChainHookInput, afterIPVS), fromBridge, goTo(egress))
	t.add(t.hook("ingress-forward", nftables.ChainHookForward, 0), toBridge, goTo(ingress))

	// What passes the output hook is the host's own, or else a packet that IPVS forwards.
	egressOutput, ingressOutput := t.hook("egress-output", nftables.ChainHookOutput, 0), t.hook("ingress-output", nftables.ChainHookOutput, 0)
	for _, output := range []*nftables.Chain{egressOutput, ingressOutput} {
		t.add(output, hasOwner, accept)
		t.addRule(output, Rule{From: r.Host}, accept, "")
	}
	if len(r.Subnets) > 0 {
		t.addRule(egressOutput, Rule{From: r.Subnets}, goTo(egress), "")
	}
	t.add(ingressOutput, toBridge, goTo(ingress))
	return t
}

// addFilter gives the chain that decides on one direction. ofPods matches the packets of some pods in that direction.
func (t *table) addFilter(name string, filter Filter, pods []netip.Addr, ofPods func(Addresses) Rule) *nftables.Chain {
	const (
		reply                                       = 1
		tcpFlags, syn                               = 13, 0x02
		neighbourSolicitation, neighbourAdvertising = 135, 136
	)
	chain := t.chain(name)
	t.add(chain, match{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: 1}, equals([]byte{reply})}, accept)
	// Every SYN and datagram is judged anew. Otherwise a pod would inherit the flows of the last one that had its address.
	t.add(chain, hasState(expr.CtStateBitESTABLISHED), carries(unix.IPPROTO_TCP),
		match{transport(tcpFlags, 1), masked([]byte{syn}), equals([]byte{0})}, accept)
	t.add(chain, hasState(expr.CtStateBitRELATED), accept)
	t.add(
		chain,
		carries(unix.IPPROTO_ICMPV6),
		match{transport(0, 1)},
		within([]byte{neighbourSolicitation}, []byte{neighbourAdvertising}),
		accept,
	)
	if len(filter.Open) > 0 {
		t.addRule(chain, ofPods(filter.Open), accept, "pods that no policy isolates")
	}
	for _, f := range families {
		var pairs []nftables.SetElement
		for _, ip := range pods {
			if f.has(ip) {
				pairs = append(pairs, nftables.SetElement{Key: slices.Concat(ip.AsSlice(), ip.AsSlice())})
			}
		}
		if len(pairs) > 0 {
			// A pod may reach itself through a Service.
			t.add(chain, metaIs(expr.MetaKeyNFPROTO, []byte{f.protocol}), match{f.load(f.source, 1), f.load(f.destination, f.nextRegister())},
				t.lookup(nftables.MustConcatSetType(f.addressType, f.addressType), pairs, false), accept)
		}
	}
	for i, policy := range filter.Policies {
		if len(policy.Pods) == 0 || len(policy.Rules) == 0 {
			continue
		}
		allowed := t.chain(fmt.Sprint(name, "-", i))
		t.addRule(chain, ofPods(policy.Pods), match{&expr.Verdict{Kind: expr.VerdictJump, Chain: allowed.Name}}, policy.Name)
		for _, rule := range policy.Rules {
			t.addRule(allowed, rule, accept, "")
		}
	}
	t.add(chain, drop)
	return chain
}

// linkTable ties each pod's addresses to its link. So a new pod gets nothing by the rules of the last one that had its
// address, however late they change, and no pod can send as its neighbour.
func linkTable(name string, r *Ruleset) *table {
	const beforeNetfilter, etherType = -200, 12
	t := newTable(name, nftables.TableFamilyBridge)
	in, out := t.hook(
		"from-links",
		nftables.ChainHookPrerouting,
		beforeNetfilter,
	), t.hook(
		"to-links",
		nftables.ChainHookPostrouting,
		beforeNetfilter,
	)
	var links []nftables.SetElement
	for _, link := range slices.Compact(slices.Sorted(maps.Values(r.Links))) {
		links = append(links, nftables.SetElement{Key: linkName(link)})
	}
	// The bridge would pass a packet with a VLAN tag by the other table.
	other := match{&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseLLHeader, Offset: etherType, Len: 2}}
	for _, usual := range []uint16{unix.ETH_P_IP, unix.ETH_P_IPV6, unix.ETH_P_ARP} {
		other = append(other, &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: bigEndian(usual)})
	}
	t.add(in, other, match{&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: 1}}, t.lookup(nftables.TypeIFName, links, false), drop)
	for _, f := range families {
		var addresses, pairs []nftables.SetElement
		for _, ip := range slices.SortedFunc(maps.Keys(r.Links), netip.Addr.Compare) {
			if f.has(ip) {
				addresses = append(addresses, nftables.SetElement{Key: ip.AsSlice()})
				pairs = append(pairs, nftables.SetElement{Key: slices.Concat(ip.AsSlice(), linkName(r.Links[ip]))})
			}
		}
		tie := func(chain *nftables.Chain, address uint32, link expr.MetaKey) {
			t.add(chain, metaIs(expr.MetaKeyPROTOCOL, bigEndian(f.etherType)),
				match{f.load(address, 1)}, t.lookup(f.addressType, addresses, false),
				match{f.load(address, 1), &expr.Meta{Key: link, Register: f.nextRegister()}},
				t.lookup(nftables.MustConcatSetType(f.addressType, nftables.TypeIFName), pairs, true), drop)
		}
		if len(addresses) > 0 {
			tie(in, f.source, expr.MetaKeyIIFNAME)
			tie(out, f.destination, expr.MetaKeyOIFNAME)
		}
	}
	return t
}

func (t *table) chain(name string) *nftables.Chain {
	t.chains = append(t.chains, &nftables.Chain{Table: t.Table, Name: name})
	return t.chains[len(t.chains)-1]
}

func (t *table) hook(name string, hook *nftables.ChainHook, priority nftables.ChainPriority) *nftables.Chain {
	chain := t.chain(name)
	chain.Type, chain.Hooknum, chain.Priority = nftables.ChainTypeFilter, hook, &priority
	return chain
}

func (t *table) add(chain *nftables.Chain, parts ...match) *nftables.Rule {
	t.rules = append(t.rules, &nftables.Rule{Table: t.Table, Chain: chain, Exprs: slices.Concat(parts...)})
	return t.rules[len(t.rules)-1]
}

// addRule adds a rule for each family that has an address in all of the rule's sets.
func (t *table) addRule(chain *nftables.Chain, rule Rule, verdict match, note string) {
	var ports match
	if rule.Protocol != 0 {
		ports = carries(rule.Protocol)
	}
	if rule.FirstPort != 0 {
		ports = slices.Concat(ports, match{transport(2, 2)}, within(bigEndian(rule.FirstPort), bigEndian(rule.LastPort)))
	}
	if len(rule.From)+len(rule.To) == 0 {
		t.add(chain, ports, verdict)
		return
	}
	for _, f := range families {
		from, to := f.partOf(rule.From), f.partOf(rule.To)
		if (len(from) == 0 && len(rule.From) > 0) || (len(to) == 0 && len(rule.To) > 0) {
			continue
		}
		addresses := slices.Concat(t.among(f, f.source, from), t.among(f, f.destination, to))
		t.add(chain, metaIs(expr.MetaKeyNFPROTO, []byte{f.protocol}), addresses, ports, verdict).UserData = comment(note)
	}
}

func (f family) partOf(all Addresses) Addresses { return all.ofFamily(f.protocol == unix.NFPROTO_IPV4) }

// among matches everything if there are no addresses.
func (t *table) among(f family, offset uint32, addresses Addresses) match {
	if len(addresses) == 0 {
		return nil
	}
	// Single addresses go in a hash, which the kernel fills much faster than a tree of intervals.
	intervals := slices.ContainsFunc(addresses, func(r Range) bool { return r.First != r.Last })
	var content []byte
	for _, r := range addresses {
		content, _ = r.First.AppendBinary(content) // it never fails
		content, _ = r.Last.AppendBinary(content)
	}
	name := t.set(f.addressType, intervals, "ranges", content, func() (elements []nftables.SetElement) {
		for _, r := range addresses {
			elements = append(elements, nftables.SetElement{Key: r.First.AsSlice()})
			if end := r.Last.Next(); intervals && end.IsValid() {
				elements = append(elements, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
			}
		}
		return elements
	})
	return match{f.load(offset, 1), &expr.Lookup{SourceRegister: 1, SetName: name}}
}

func (t *table) lookup(keyType nftables.SetDatatype, elements []nftables.SetElement, invert bool) match {
	var content []byte
	for _, e := range elements {
		content = append(content, e.Key...)
	}
	name := t.set(keyType, false, "keys", content, func() []nftables.SetElement { return elements })
	return match{&expr.Lookup{SourceRegister: 1, SetName: name, Invert: invert}}
}

// set gives the name, which starts with the kind of the content.
func (t *table) set(
	keyType nftables.SetDatatype,
	intervals bool,
	kind string,
	content []byte,
	elements func() []nftables.SetElement,
) string {
	digest := sha256.Sum256(append(content, keyType.Name...))
	name := fmt.Sprintf("%s-%x", kind, digest[:12])
	if _, exists := t.sets[name]; !exists {
		// The library's own counter of IDs is not safe for concurrent use.
		added := &nftables.Set{Table: t.Table, Name: name, ID: uint32(len(t.sets) + 1), KeyType: keyType, Interval: intervals}
		if keyType == nftables.TypeIFName {
			added.KeyByteOrder = binaryutil.NativeEndian // for `nft list`
		}
		t.sets[name] = set{added, elements}
	}
	return name
}

var (
	accept = match{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop   = match{&expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop}}
	// hasOwner is `meta skuid >= 0`, which holds for whatever a process of the host sends.
	hasOwner = match{&expr.Meta{Key: expr.MetaKeySKUID, Register: 1}, &expr.Cmp{Op: expr.CmpOpGte, Register: 1, Data: make([]byte, 4)}}
)

func goTo(chain *nftables.Chain) match {
	return match{&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain.Name}}
}

func (f family) load(offset, register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.addressType.Bytes}
}

// nextRegister follows an address in the first register, as the second part of a key must.
func (f family) nextRegister() uint32 { return unix.NFT_REG32_00 + f.addressType.Bytes/4 }

func transport(offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: length}
}

func equals(value []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func within(first, last []byte) match {
	if slices.Equal(first, last) {
		return match{equals(first)}
	}
	return match{&expr.Cmp{Op: expr.CmpOpGte, Register: 1, Data: first}, &expr.Cmp{Op: expr.CmpOpLte, Register: 1, Data: last}}
}

func masked(mask []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))}
}

func metaIs(key expr.MetaKey, value []byte) match {
	return match{&expr.Meta{Key: key, Register: 1}, equals(value)}
}

func carries(protocol uint8) match { return metaIs(expr.MetaKeyL4PROTO, []byte{protocol}) }

func hasState(bit uint32) match {
	return match{
		&expr.Ct{Key: expr.CtKeySTATE, Register: 1},
		masked(binary.NativeEndian.AppendUint32(nil, bit)),
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: make([]byte, 4)},
	}
}

func bigEndian(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

func linkName(name string) []byte {
	padded := make([]byte, unix.IFNAMSIZ)
	copy(padded, name)
	return padded
}

// comment is cut to what `nft` can read back.
func comment(text string) []byte {
	const longest = 127
	if text == "" {
		return nil
	}
	return userdata.AppendString(nil, userdata.TypeComment, text[:min(len(text), longest)])
}
