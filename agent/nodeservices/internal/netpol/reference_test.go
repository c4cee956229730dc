package netpol

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file judges one connection at a time, straight from the API's objects as their documentation reads. It uses nothing of the compiler.

// world is a cluster as the API has it, seen from the Node thisNode.
type world struct {
	namespaces []*corev1.Namespace
	pods       []*corev1.Pod
	policies   []*networkingv1.NetworkPolicy
}

type flow struct {
	from, to netip.Addr
	protocol corev1.Protocol
	port     int32
}

func (f flow) String() string { return fmt.Sprint(f.from, " > ", f.to, " ", f.protocol, "/", f.port) }

// allows leaves to other Nodes what concerns their pods.
func (w world) allows(f flow) bool {
	from, to := w.podAt(f.from), w.podAt(f.to)
	if f.from == f.to {
		return true
	}
	return w.permits(from, networkingv1.PolicyTypeEgress, f.to, f) && w.permits(to, networkingv1.PolicyTypeIngress, f.from, f)
}

func (w world) podAt(ip netip.Addr) *corev1.Pod {
	for _, pod := range w.pods {
		if !pod.Spec.HostNetwork && pod.Status.Phase == corev1.PodRunning && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: ip.String()}) {
			return pod
		}
	}
	return nil
}

func (w world) permits(pod *corev1.Pod, direction networkingv1.PolicyType, other netip.Addr, f flow) bool {
	if pod == nil || pod.Spec.NodeName != thisNode {
		return true
	}
	isolated := false
	for _, policy := range w.policies {
		if policy.Namespace != pod.Namespace || !slices.Contains(policy.Spec.PolicyTypes, direction) ||
			!matches(&policy.Spec.PodSelector, pod.Labels) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			if direction == networkingv1.PolicyTypeIngress && w.hasPeer(policy, rule.From, other) && w.hasPort(rule.Ports, f) {
				return true
			}
		}
		for _, rule := range policy.Spec.Egress {
			if direction == networkingv1.PolicyTypeEgress && w.hasPeer(policy, rule.To, other) && w.hasPort(rule.Ports, f) {
				return true
			}
		}
	}
	return !isolated
}

func (w world) hasPeer(policy *networkingv1.NetworkPolicy, peers []networkingv1.NetworkPolicyPeer, ip netip.Addr) bool {
	inside := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(ip) }
	pod := w.podAt(ip)
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		switch {
		case peer.IPBlock != nil:
			return inside(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, inside)
		case pod == nil || (peer.PodSelector != nil && !matches(peer.PodSelector, pod.Labels)):
			return false
		case peer.NamespaceSelector == nil:
			return pod.Namespace == policy.Namespace
		}
		return slices.ContainsFunc(w.namespaces, func(n *corev1.Namespace) bool {
			return n.Name == pod.Namespace && matches(peer.NamespaceSelector, n.Labels)
		})
	})
}

func (w world) hasPort(ports []networkingv1.NetworkPolicyPort, f flow) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		switch server := w.podAt(f.to); {
		case *p.Protocol != f.protocol:
			return false
		case p.Port == nil:
			return true
		case p.EndPort != nil:
			return p.Port.IntVal <= f.port && f.port <= *p.EndPort
		case p.Port.Type == intstr.Int:
			return p.Port.IntVal == f.port
		default:
			return server != nil &&
				slices.Contains(server.Spec.Containers[0].Ports, corev1.ContainerPort{Name: p.Port.StrVal, Protocol: f.protocol, ContainerPort: f.port})
		}
	})
}

func matches(selector *metav1.LabelSelector, has map[string]string) bool {
	all := true
	for key, value := range selector.MatchLabels {
		all = all && has[key] == value
	}
	for _, e := range selector.MatchExpressions {
		value, exists := has[e.Key]
		in := exists && slices.Contains(e.Values, value)
		all = all && map[metav1.LabelSelectorOperator]bool{"In": in, "NotIn": !in, "Exists": exists, "DoesNotExist": !exists}[e.Operator]
	}
	return all
}

const (
	thisNode, otherNode   = "here", "there"
	localPods, remotePods = 5, 4
)

var (
	ip           = netip.MustParseAddr
	nodeIP       = ip("192.0.2.1")
	localSubnets = []netip.Prefix{netip.MustParsePrefix("10.244.1.0/24"), netip.MustParsePrefix("fd00:1::/64")}
	// strangers are no pods. The first is another Node.
	strangers    = []netip.Addr{ip("192.0.2.20"), ip("198.51.100.255"), ip("2001:db8::20")}
	allProtocols = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	allPorts     = []int32{80, 81, 256}
)

// ipsOf gives the addresses of a Node's nth pod. thisNode has the first subnet.
func ipsOf(subnet, n int) []netip.Addr {
	return []netip.Addr{ip(fmt.Sprintf("10.244.%d.%d", subnet, n+2)), ip(fmt.Sprintf("fd00:%d::%x", subnet, n+2))}
}

func newPod(namespace, name, node string, podLabels map[string]string, ips ...netip.Addr) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID("uid-" + name), Labels: podLabels},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
	}
	for _, ip := range ips {
		pod.Status.PodIPs = append(pod.Status.PodIPs, corev1.PodIP{IP: ip.String()})
	}
	return pod
}

func newNamespace(name string, itsLabels map[string]string) *corev1.Namespace {
	return &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(itsLabels, labels.Set{corev1.LabelMetadataName: name})},
	}
}

// allFlows are those with an end on thisNode.
func allFlows() (flows []flow) {
	var local, remote []netip.Addr
	for n := range localPods {
		local = append(local, ipsOf(1, n)...)
	}
	for n := range remotePods {
		remote = append(remote, ipsOf(2, n)...)
	}
	all := slices.Concat(local, remote, strangers)
	for _, from := range all {
		for _, to := range all {
			if from.Is4() != to.Is4() || (!slices.Contains(local, from) && !slices.Contains(local, to)) {
				continue
			}
			for _, protocol := range allProtocols {
				for _, port := range allPorts {
					flows = append(flows, flow{from, to, protocol, port})
				}
			}
		}
	}
	return flows
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

func upTo[T any](d dice, most int, one func() T) (some []T) {
	for range d.IntN(most + 1) {
		some = append(some, one())
	}
	return some
}

// randomWorld has its pods at the same addresses for every seed, and at least one policy.
func randomWorld(seed uint64) (w world) {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	for _, name := range []string{"x", "y", "z"} {
		w.namespaces = append(w.namespaces, newNamespace(name, d.labels()))
	}
	add := func(node string, ips ...netip.Addr) *corev1.Pod {
		pod := newPod(pick(d, "x", "x", "y", "z"), fmt.Sprint("pod", len(w.pods)), node, d.labels(), ips...)
		for _, name := range []string{"web", "admin"} {
			port := corev1.ContainerPort{Name: pick(d, name, name, ""), Protocol: pick(d, allProtocols...), ContainerPort: pick(d, allPorts...)}
			pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports, port)
		}
		w.pods = append(w.pods, pod)
		return pod
	}
	for n := range localPods {
		add(thisNode, ipsOf(1, n)...)
	}
	for n := range remotePods {
		add(otherNode, ipsOf(2, n)...)
	}
	add(otherNode, strangers[0]).Spec.HostNetwork = true
	// This one has ended, and its address is another's by now.
	add(otherNode, ipsOf(2, 0)...).Status.Phase = corev1.PodSucceeded
	for n := range 1 + d.IntN(5) {
		w.policies = append(w.policies, d.policy(fmt.Sprint("policy", n)))
	}
	return w
}

func (d dice) labels() map[string]string {
	some := map[string]string{}
	for range d.IntN(4) {
		some[pick(d, "app", "tier")] = pick(d, "a", "b")
	}
	return some
}

func (d dice) selector() *metav1.LabelSelector {
	selector, key, value := &metav1.LabelSelector{}, pick(d, "app", "tier"), pick(d, "a", "b")
	switch d.IntN(5) {
	case 0:
		selector.MatchLabels = map[string]string{key: value}
	case 1:
		operator := pick(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: []string{value, "c"}}}
	case 2:
		operator := pick(d, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: key, Operator: operator}}
	}
	return selector
}

func (d dice) peer() networkingv1.NetworkPolicyPeer {
	// Each of a family's blocks is narrower than those before it.
	blocks := pick(
		d,
		[]string{
			"0.0.0.0/0",
			"128.0.0.0/1",
			"10.244.0.0/16",
			"198.51.100.0/24",
			"10.244.1.0/24",
			"10.244.2.3/30",
			"10.244.1.4/31",
			"10.244.2.4/32",
		},
		[]string{"::/0", "8000::/1", "fd00::/16", "fd00:1::/64", "fd00:2::4/126", "fd00:1::2/127", "2001:db8::20/128"},
	)
	i := d.IntN(len(blocks) - 1)
	block := &networkingv1.IPBlock{CIDR: blocks[i], Except: upTo(d, 3, func() string { return pick(d, blocks[i+1:]...) })}
	return pick(d,
		networkingv1.NetworkPolicyPeer{IPBlock: block},
		networkingv1.NetworkPolicyPeer{PodSelector: d.selector()},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: d.selector()},
		networkingv1.NetworkPolicyPeer{PodSelector: d.selector(), NamespaceSelector: d.selector()})
}

func (d dice) port() networkingv1.NetworkPolicyPort {
	protocol, number := new(pick(d, allProtocols...)), intstr.FromInt32(pick(d, allPorts...))
	return pick(d,
		networkingv1.NetworkPolicyPort{Protocol: protocol},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: &number},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: &number, EndPort: new(number.IntVal + pick[int32](d, 0, 1, 175, 65000))},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: new(intstr.FromString(pick(d, "web", "admin", "none")))})
}

func (d dice) policy(name string) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: pick(d, "x", "x", "y"), Name: name},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *d.selector(),
			PolicyTypes: pick(d, [][]networkingv1.PolicyType{{"Ingress"}, {"Egress"}, {"Ingress", "Egress"}}...),
			Ingress: upTo(d, 2, func() networkingv1.NetworkPolicyIngressRule {
				return networkingv1.NetworkPolicyIngressRule{From: upTo(d, 3, d.peer), Ports: upTo(d, 2, d.port)}
			}),
			Egress: upTo(d, 2, func() networkingv1.NetworkPolicyEgressRule {
				return networkingv1.NetworkPolicyEgressRule{To: upTo(d, 3, d.peer), Ports: upTo(d, 2, d.port)}
			}),
		},
	}
}
