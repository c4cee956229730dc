package balancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sealer-seed/sealer/plan"
)

// assignment is the addresses that a Service is to have, and why it lacks any.
type assignment struct {
	service   *corev1.Service
	addresses []netip.Addr
	problem   string
}

func (a assignment) isWritten() bool { return slices.Equal(a.addresses, addressesOf(a.service)) }

// pool knows who has each address.
type pool struct {
	ranges plan.AddressRanges
	owners map[netip.Addr]*corev1.Service
	// reserved are those that a Service asks for, or has as an external IP. They go to no other.
	reserved map[netip.Addr]bool
}

// assign decides for the Services that are ours, the oldest first. The Services' status is its only memory.
// An address that one gives up goes to another only in a later call, so the result may be written in any order, or in part.
func assign(services []*corev1.Service, ranges plan.AddressRanges) (assignments []assignment) {
	services = slices.SortedFunc(slices.Values(services), func(a, b *corev1.Service) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	p := pool{ranges: ranges, owners: map[netip.Addr]*corev1.Service{}, reserved: map[netip.Addr]bool{}}
	for _, s := range services {
		p.note(s)
	}
	for _, s := range services {
		given := addressesOf(s)
		// An address of our ranges counts as ours even without the mark, which a copied object lacks.
		ours := wasGivenAddress(s) || len(s.Status.LoadBalancer.Ingress) == 0 || slices.ContainsFunc(given, ranges.Contains)
		switch {
		case wantsAddress(s) && ours:
			assignments = append(assignments, p.serve(s))
		case wasGivenAddress(s) && len(given) > 0:
			assignments = append(assignments, assignment{service: s})
		}
	}
	return assignments
}

func (p pool) note(s *corev1.Service) {
	for _, ip := range addressesOf(s) {
		p.owners[ip] = cmp.Or(p.owners[ip], s)
	}
	requested, _ := requestsOf(s)
	external, _ := splitAddresses(strings.Join(s.Spec.ExternalIPs, ","))
	for _, ip := range slices.Concat(requested, external) {
		p.reserved[ip] = true
	}
}

func requestsOf(s *corev1.Service) ([]netip.Addr, error) {
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil, nil
	}
	return splitAddresses(cmp.Or(s.Annotations[requestAnnotation], s.Spec.LoadBalancerIP))
}

// familiesOf is IPv4 where the API server is too old to say.
func familiesOf(s *corev1.Service) []corev1.IPFamily {
	if len(s.Spec.IPFamilies) == 0 {
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return s.Spec.IPFamilies
}

func familyOf(ip netip.Addr) corev1.IPFamily {
	if ip.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

func firstOf(addresses []netip.Addr, fits func(netip.Addr) bool) netip.Addr {
	i := slices.IndexFunc(addresses, fits)
	if i < 0 {
		return netip.Addr{}
	}
	return addresses[i]
}

// serve lets a Service whose request cannot be met keep what it has, so that a slip of the keyboard does not take it off the network.
func (p pool) serve(s *corev1.Service) assignment {
	a, families := assignment{service: s}, familiesOf(s)
	requested, err := requestsOf(s)
	odd := firstOf(requested, func(ip netip.Addr) bool { return !slices.Contains(families, familyOf(ip)) })
	switch {
	case err != nil:
		a.problem = "what it asks for is not an IP address; correct spec.loadBalancerIP, or the annotation " + requestAnnotation
	case odd.IsValid():
		a.problem = fmt.Sprintf("it asks for %s, and has no %s in spec.ipFamilies; correct one of the two", odd, familyOf(odd))
	}
	badRequest := a.problem != ""
	// A Service that only prefers two families makes do with one.
	required := s.Spec.IPFamilyPolicy != nil && *s.Spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack
	var lacking string
	for _, family := range families {
		ofFamily := func(ip netip.Addr) bool { return familyOf(ip) == family }
		address := firstOf(addressesOf(s), func(ip netip.Addr) bool { return ofFamily(ip) && p.owners[ip] == s && p.ranges.Contains(ip) })
		wanted := firstOf(requested, ofFamily)
		refusal := p.refusal(s, wanted)
		switch {
		case badRequest || refusal != "":
			a.problem = cmp.Or(a.problem, refusal)
		case wanted.IsValid():
			address = wanted
		case !address.IsValid():
			address, refusal = p.free(family)
			lacking = cmp.Or(lacking, refusal)
		}
		if address.IsValid() {
			p.owners[address], a.addresses = s, append(a.addresses, address)
		}
	}
	if required || len(a.addresses) == 0 {
		a.problem = cmp.Or(a.problem, lacking)
	}
	return a
}

// refusal says why a Service cannot have the address that it asks for, if it asks for one.
func (p pool) refusal(s *corev1.Service, wanted netip.Addr) string {
	owner := cmp.Or(p.owners[wanted], s)
	switch {
	case wanted.IsValid() && !p.ranges.Contains(wanted):
		return fmt.Sprintf("it asks for %s, which is not in loadBalancer.addresses; add it there, or ask for another", wanted)
	case owner != s:
		return fmt.Sprintf("it asks for %s, which the Service %s has; ask for another", wanted, nameOf(owner))
	}
	return ""
}

func (p pool) free(family corev1.IPFamily) (_ netip.Addr, problem string) {
	ranges := p.ranges.Family(family == corev1.IPv4Protocol)
	if len(ranges) == 0 {
		return netip.Addr{}, fmt.Sprintf("loadBalancer.addresses has no %s address; add some to the Clusterfile", family)
	}
	for ip := range ranges.All() {
		if p.owners[ip] == nil && !p.reserved[ip] {
			return ip, ""
		}
	}
	return netip.Addr{}, fmt.Sprintf("every %s address of loadBalancer.addresses is taken; add more to the Clusterfile", family)
}
