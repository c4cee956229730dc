package netpol

import (
	"net/netip"
	"slices"
	"sort"

	networkingv1 "k8s.io/api/networking/v1"
)

// Range is the addresses from First to Last, of one family.
type Range struct{ First, Last netip.Addr }

// Addresses is a set of addresses of both families, as ranges in order that do not overlap.
type Addresses []Range

func addressesOf(ips ...netip.Addr) Addresses {
	ranges := make([]Range, len(ips))
	for i, ip := range ips {
		ranges[i] = Range{ip, ip}
	}
	return union(ranges)
}

// union uses up its argument. It leaves ranges that only touch apart, so that single addresses stay single.
func union(ranges []Range) Addresses {
	merged := ranges[:0]
	slices.SortFunc(ranges, func(a, b Range) int { return a.First.Compare(b.First) })
	for _, r := range ranges {
		last := len(merged) - 1
		if last < 0 || merged[last].Last.Less(r.First) {
			merged = append(merged, r)
		} else if merged[last].Last.Less(r.Last) {
			merged[last].Last = r.Last
		}
	}
	return merged
}

// ofFamily shares a's memory.
func (a Addresses) ofFamily(ipv4 bool) Addresses {
	firstIPv6 := sort.Search(len(a), func(i int) bool { return a[i].First.Is6() })
	if ipv4 {
		return a[:firstIPv6]
	}
	return a[firstIPv6:]
}

func (a Addresses) contains(ip netip.Addr) bool {
	i, _ := slices.BinarySearchFunc(a, ip, func(r Range, ip netip.Addr) int { return r.Last.Compare(ip) })
	return i < len(a) && !ip.Less(a[i].First)
}

func rangeOf(prefix netip.Prefix) Range {
	last := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(last); bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	end, _ := netip.AddrFromSlice(last)
	return Range{prefix.Masked().Addr(), end}
}

// rangesOf gives nothing for a block that it cannot read, as one with leading zeros that an old API server has taken.
func rangesOf(block *networkingv1.IPBlock) (ranges []Range) {
	var all []Range
	for _, text := range append([]string{block.CIDR}, block.Except...) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil
		}
		all = append(all, rangeOf(prefix))
	}
	rest := all[0]
	for _, hole := range union(all[1:]) {
		if hole.Last.Less(rest.First) || rest.Last.Less(hole.First) {
			continue
		}
		if rest.First.Less(hole.First) {
			ranges = append(ranges, Range{rest.First, hole.First.Prev()})
		}
		if !hole.Last.Less(rest.Last) {
			return ranges
		}
		rest.First = hole.Last.Next()
	}
	return append(ranges, rest)
}
