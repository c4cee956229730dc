package netpol

import (
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

// Host is what the rules need of this host.
type Host struct {
	NodeName string
	IP       netip.Addr
	// DNSCache, when valid, is where the host's DNS cache listens.
	DNSCache  netip.Addr
	Sandboxes []Sandbox
}

// Ruleset says which connections this host's pods may open and accept. An address that it does not name may do neither.
type Ruleset struct {
	// Host has the host's own addresses towards its pods, and Subnets those that the pods may have.
	Host, Subnets Addresses
	// Links has each pod's end of its link at the bridge, by the pod's address.
	Links           map[netip.Addr]string
	Ingress, Egress Filter
}

// Filter is one direction of a Ruleset.
type Filter struct {
	// Open are the pods that no policy isolates.
	Open     Addresses
	Policies []Policy
}

// Policy is what one NetworkPolicy allows, in one direction, to the pods of this host that it selects.
type Policy struct {
	Name  string
	Pods  Addresses
	Rules []Rule
}

// Rule allows what matches all its fields. A field that is empty or zero matches everything.
type Rule struct {
	From, To            Addresses
	Protocol            uint8
	FirstPort, LastPort uint16
}

var protocols = map[corev1.Protocol]uint8{
	corev1.ProtocolTCP: unix.IPPROTO_TCP, corev1.ProtocolUDP: unix.IPPROTO_UDP, corev1.ProtocolSCTP: unix.IPPROTO_SCTP,
}

// probeRules let the pod probe work under any policy, and make its addresses of little use to a pod that forges them.
var probeRules = []Rule{
	{Protocol: unix.IPPROTO_UDP, FirstPort: host.ProbePort, LastPort: host.ProbePort},
	{Protocol: unix.IPPROTO_ICMP},
	{Protocol: unix.IPPROTO_ICMPV6},
}

// clusterDNS stands for the pods of CoreDNS. A pod that may ask them may ask the host's cache.
var clusterDNS = &Pod{
	ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Labels: map[string]string{"k8s-app": "kube-dns"}},
	Ports:      []NamedPort{{"dns", corev1.ProtocolUDP, 53}, {"dns-tcp", corev1.ProtocolTCP, 53}},
}

// endpoint is one address of a pod.
type endpoint struct {
	*Pod
	ip netip.Addr
}

type compiler struct {
	*Cluster
	host Host
	// local has the endpoints of this host, and all those of every host, by namespace.
	local, all map[string][]endpoint
	// resolved has the addresses of each list of peers, since many rules have the same.
	resolved map[string]Addresses
}

// Compile gives nil for a cluster that has no policy.
func Compile(cluster *Cluster, h Host) *Ruleset {
	if len(cluster.Policies) == 0 {
		return nil
	}
	rules := &Ruleset{Links: map[netip.Addr]string{}}
	own := []netip.Addr{h.IP}
	for _, subnet := range cluster.Subnets {
		// The bridge has the first address.
		own, rules.Subnets = append(own, subnet.Addr().Next()), union(append(rules.Subnets, rangeOf(subnet)))
	}
	rules.Host = addressesOf(own...)
	c := compiler{
		Cluster: cluster, host: h, resolved: map[string]Addresses{},
		local: map[string][]endpoint{}, all: remoteEndpoints(cluster.Pods, h.NodeName, rules.Subnets),
	}
	for _, sandbox := range h.Sandboxes {
		pod := cluster.podIn(sandbox)
		for _, ip := range sandbox.IPs {
			if sandbox.Link != "" {
				rules.Links[ip] = sandbox.Link
			}
			if pod != nil {
				c.local[pod.Namespace] = append(c.local[pod.Namespace], endpoint{pod, ip})
				c.all[pod.Namespace] = append(c.all[pod.Namespace], endpoint{pod, ip})
			}
		}
	}
	rules.Ingress, rules.Egress = c.filter(networkingv1.PolicyTypeIngress), c.filter(networkingv1.PolicyTypeEgress)
	return rules
}

// remoteEndpoints gives an address that two pods claim to neither: the status of one is out of date, and nothing tells which.
func remoteEndpoints(pods []*Pod, nodeName string, localSubnets Addresses) map[string][]endpoint {
	claims := map[netip.Addr]int{}
	for _, pod := range pods {
		for _, ip := range pod.IPs {
			claims[ip]++
		}
	}
	endpoints := map[string][]endpoint{}
	for _, pod := range pods {
		for _, ip := range pod.IPs {
			if pod.Node != nodeName && claims[ip] == 1 && !localSubnets.contains(ip) {
				endpoints[pod.Namespace] = append(endpoints[pod.Namespace], endpoint{pod, ip})
			}
		}
	}
	return endpoints
}

// podIn gives nil if the API has yet to tell of a sandbox's pod, or has already forgotten it.
func (c *Cluster) podIn(sandbox Sandbox) *Pod {
	i := slices.IndexFunc(c.Pods, sandbox.runs)
	if i < 0 {
		return nil
	}
	return c.Pods[i]
}

func (c compiler) filter(direction networkingv1.PolicyType) (f Filter) {
	guarded, isolated := sets.New[string](), sets.New[netip.Addr]()
	for _, policy := range c.Policies {
		if !slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		guarded.Insert(policy.Namespace)
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		var selected []endpoint
		var ips []netip.Addr
		for _, e := range c.local[policy.Namespace] {
			// A selector that cannot be read isolates every pod, and allows nothing.
			if err != nil || selector.Matches(labels.Set(e.Labels)) {
				selected, ips = append(selected, e), append(ips, e.ip)
			}
		}
		isolated.Insert(ips...)
		if err == nil && len(selected) > 0 {
			f.Policies = append(f.Policies, Policy{policy.Namespace + "/" + policy.Name, addressesOf(ips...), c.rules(policy, direction, selected)})
		}
	}
	var open, probes []netip.Addr
	for _, sandbox := range c.host.Sandboxes {
		if sandbox.Probe {
			probes = append(probes, sandbox.IPs...)
		} else if !isolated.HasAny(sandbox.IPs...) && (!guarded.Has(sandbox.Namespace) || c.podIn(sandbox) != nil) {
			open = append(open, sandbox.IPs...)
		}
	}
	f.Open = addressesOf(open...)
	f.Policies = append(f.Policies, Policy{"the pod probe", addressesOf(probes...), probeRules})
	return f
}

func (c compiler) rules(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType, selected []endpoint) (rules []Rule) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, in := range policy.Spec.Ingress {
			if from := c.addresses(policy.Namespace, in.From); len(from) > 0 || len(in.From) == 0 {
				rules = append(rules, withPorts(Rule{From: from}, in.Ports, map[string][]endpoint{policy.Namespace: selected})...)
			}
		}
		return rules
	}
	for _, out := range policy.Spec.Egress {
		if to := c.addresses(policy.Namespace, out.To); len(to) > 0 || len(out.To) == 0 {
			rules = append(rules, withPorts(Rule{To: to}, out.Ports, c.all)...)
		}
		rules = append(rules, c.cacheRules(policy.Namespace, out)...)
	}
	return rules
}

// addresses gives those of a rule's peers. namespace is the policy's.
func (c compiler) addresses(namespace string, peers []networkingv1.NetworkPolicyPeer) Addresses {
	key := namespace + (&networkingv1.NetworkPolicyIngressRule{From: peers}).String()
	if known, found := c.resolved[key]; found {
		return known
	}
	var ranges []Range
	for _, peer := range peers {
		if peer.IPBlock != nil {
			ranges = append(ranges, rangesOf(peer.IPBlock)...)
			continue
		}
		inNamespace, pods := c.selectors(namespace, peer)
		for name, endpoints := range c.all {
			if !inNamespace(name) {
				continue
			}
			for _, e := range endpoints {
				if pods.Matches(labels.Set(e.Labels)) {
					ranges = append(ranges, Range{e.ip, e.ip})
				}
			}
		}
	}
	c.resolved[key] = union(ranges)
	return c.resolved[key]
}

// selectors match no pod for an ipBlock, for a selector that cannot be read, or for a kind of peer that a later Kubernetes has added.
func (c *Cluster) selectors(namespace string, peer networkingv1.NetworkPolicyPeer) (inNamespace func(string) bool, pods labels.Selector) {
	read := func(given *metav1.LabelSelector) labels.Selector {
		selector, err := metav1.LabelSelectorAsSelector(given)
		if err != nil {
			return labels.Nothing()
		}
		return selector
	}
	pods = read(peer.PodSelector)
	if peer.NamespaceSelector == nil {
		return func(name string) bool { return name == namespace }, pods
	}
	if peer.PodSelector == nil {
		pods = labels.Everything()
	}
	namespaces := read(peer.NamespaceSelector)
	return func(name string) bool {
		itsLabels, known := c.Namespaces[name]
		return known && namespaces.Matches(itsLabels)
	}, pods
}

// selects reports whether a pod is among the peers by its labels.
func (c *Cluster) selects(namespace string, peers []networkingv1.NetworkPolicyPeer, pod *Pod) bool {
	return slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		inNamespace, pods := c.selectors(namespace, peer)
		return inNamespace(pod.Namespace) && pods.Matches(labels.Set(pod.Labels))
	})
}

// cacheRules open only the port of DNS, since all that listens on the host answers at the cache's address too.
func (c compiler) cacheRules(namespace string, out networkingv1.NetworkPolicyEgressRule) (rules []Rule) {
	if !c.host.DNSCache.IsValid() || (len(out.To) > 0 && !c.selects(namespace, out.To, clusterDNS)) {
		return nil
	}
	for _, dns := range clusterDNS.Ports {
		if len(out.Ports) == 0 || slices.ContainsFunc(out.Ports, func(p networkingv1.NetworkPolicyPort) bool { return readPort(p).covers(dns) }) {
			rules = append(
				rules,
				Rule{To: addressesOf(c.host.DNSCache), Protocol: protocols[dns.Protocol], FirstPort: dns.Number, LastPort: dns.Number},
			)
		}
	}
	return rules
}

// port is a policy's port: a name, a range, or with neither all of a protocol.
type port struct {
	protocol    corev1.Protocol
	name        string
	first, last uint16
}

func readPort(given networkingv1.NetworkPolicyPort) port {
	p := port{protocol: corev1.ProtocolTCP}
	if given.Protocol != nil {
		p.protocol = *given.Protocol
	}
	if given.Port != nil && given.Port.Type == intstr.String {
		p.name = given.Port.StrVal
	} else if given.Port != nil {
		p.first, p.last = uint16(given.Port.IntVal), uint16(given.Port.IntVal)
	}
	if given.EndPort != nil {
		p.last = uint16(*given.EndPort)
	}
	return p
}

func (p port) covers(other NamedPort) bool {
	if p.name != "" {
		return p.protocol == other.Protocol && p.name == other.Name
	}
	return p.protocol == other.Protocol && (p.first == 0 || (p.first <= other.Number && other.Number <= p.last))
}

// withPorts narrows a rule to each of the ports. A name has the number that each of the destinations gives it.
func withPorts(rule Rule, ports []networkingv1.NetworkPolicyPort, destinations map[string][]endpoint) (rules []Rule) {
	if len(ports) == 0 {
		return []Rule{rule}
	}
	for _, given := range ports {
		p := readPort(given)
		protocol, known := protocols[p.protocol]
		if !known {
			continue
		}
		if p.name == "" {
			rules = append(rules, Rule{rule.From, rule.To, protocol, p.first, p.last})
			continue
		}
		byNumber := p.resolve(destinations, rule.To)
		for _, number := range slices.Sorted(maps.Keys(byNumber)) {
			rules = append(rules, Rule{rule.From, addressesOf(byNumber[number]...), protocol, number, number})
		}
	}
	return rules
}

// resolve sorts the destinations that have a named port by its number. within, unless it is empty, leaves out the others.
func (p port) resolve(destinations map[string][]endpoint, within Addresses) map[uint16][]netip.Addr {
	byNumber := map[uint16][]netip.Addr{}
	for _, endpoints := range destinations {
		for _, e := range endpoints {
			for _, named := range e.Ports {
				if p.covers(named) && (len(within) == 0 || within.contains(e.ip)) {
					byNumber[named.Number] = append(byNumber[named.Number], e.ip)
				}
			}
		}
	}
	return byNumber
}
