package plan

import (
	"errors"
	"iter"
	"net/netip"
	"slices"
	"strings"
)

// AddressRange is First, Last and the addresses between them.
type AddressRange struct{ First, Last netip.Addr }

// ParseAddressRange reads an address, FIRST-LAST or a CIDR range. Its error does not repeat the text.
func ParseAddressRange(text string) (AddressRange, error) {
	prefix, err := netip.ParsePrefix(text)
	if err == nil && prefix != prefix.Masked() {
		return AddressRange{}, errors.New("has host bits set")
	}
	if err == nil {
		return RangeOf(prefix), nil
	}
	from, to, dashed := strings.Cut(text, "-")
	if !dashed {
		to = from
	}
	first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
	last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
	switch {
	case firstErr != nil || lastErr != nil || first.Zone()+last.Zone() != "":
		return AddressRange{}, errors.New("is not an address or a range of addresses")
	case first.Is4() != last.Is4():
		return AddressRange{}, errors.New("has one end in IPv4 and one in IPv6")
	case last.Less(first):
		return AddressRange{}, errors.New("ends before it starts")
	}
	return AddressRange{first, last}, nil
}

// RangeOf gives all the addresses of a prefix.
func RangeOf(prefix netip.Prefix) AddressRange {
	first := prefix.Masked().Addr()
	bytes := first.AsSlice()
	for bit := prefix.Bits(); bit >= 0 && bit < first.BitLen(); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return AddressRange{first, last}
}

func (r AddressRange) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// MarshalText implements encoding.TextMarshaler.
func (r AddressRange) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *AddressRange) UnmarshalText(text []byte) (err error) {
	*r, err = ParseAddressRange(string(text))
	return err
}

// Contains reports whether an address is in the range.
func (r AddressRange) Contains(ip netip.Addr) bool { return r.Overlaps(AddressRange{ip, ip}) }

// Overlaps reports whether the two have an address in common.
func (r AddressRange) Overlaps(o AddressRange) bool {
	return o.First.IsValid() && r.First.Compare(o.Last) <= 0 && o.First.Compare(r.Last) <= 0
}

// AddressRanges are ranges that do not overlap, in the order in which they are used.
type AddressRanges []AddressRange

// Contains reports whether an address is in one of the ranges.
func (ranges AddressRanges) Contains(ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r AddressRange) bool { return r.Contains(ip) })
}

// Family keeps the ranges of IPv4, or those of IPv6.
func (ranges AddressRanges) Family(ipv4 bool) AddressRanges {
	return slices.DeleteFunc(slices.Clone(ranges), func(r AddressRange) bool { return r.First.Is4() != ipv4 })
}

// All yields every address. In IPv6 that may never end.
func (ranges AddressRanges) All() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for _, r := range ranges {
			for ip := r.First; r.Contains(ip); ip = ip.Next() {
				if !yield(ip) {
					return
				}
			}
		}
	}
}

// Without gives the parts that the others do not cover.
func (ranges AddressRanges) Without(others AddressRanges) AddressRanges {
	for _, o := range others {
		var left AddressRanges
		for _, r := range ranges {
			if !r.Overlaps(o) {
				left = append(left, r)
				continue
			}
			if r.First.Less(o.First) {
				left = append(left, AddressRange{r.First, o.First.Prev()})
			}
			if o.Last.Less(r.Last) {
				left = append(left, AddressRange{o.Last.Next(), r.Last})
			}
		}
		ranges = left
	}
	return ranges
}
