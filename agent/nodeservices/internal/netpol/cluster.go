// Package netpol enforces NetworkPolicy for the pods of this host.
//
// Compile turns the API's objects and the host's sandboxes into a Ruleset, which is written as the nftables tables sealer-policy.
// Run keeps those tables current, and keeps the objects on disk, so that it needs no API after a restart.
package netpol

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Cluster is what the rules need of the API's objects. It is stored, and never changed once it is shared.
type Cluster struct {
	// Subnets are this Node's podCIDRs.
	Subnets  []netip.Prefix                `json:"subnets"`
	Policies []*networkingv1.NetworkPolicy `json:"policies,omitempty"`
	// Namespaces has their labels by name. It and Pods are empty while there is no policy.
	Namespaces map[string]labels.Set `json:"namespaces,omitempty"`
	Pods       []*Pod                `json:"pods,omitempty"`
}

// Pod is what policies can tell of a pod. Of its metadata it has the names, the UID and the labels.
type Pod struct {
	metav1.ObjectMeta `json:"metadata"`
	// StaticUID is the UID under which the kubelet runs a static pod.
	StaticUID string `json:"staticUID,omitempty"`
	// Node is empty for a pod that has no address of its own: one that is not scheduled, has ended, or has hostNetwork.
	Node string       `json:"node,omitempty"`
	IPs  []netip.Addr `json:"ips,omitempty"`
	// Reported means that IPs are the kubelet's word. Until then they are those that the pod's host has announced.
	Reported bool        `json:"reported,omitempty"`
	Ports    []NamedPort `json:"ports,omitempty"`
}

// NamedPort is a port of a container.
type NamedPort struct {
	Name     string          `json:"name"`
	Protocol corev1.Protocol `json:"protocol"`
	Number   uint16          `json:"number"`
}

func trimPod(p *corev1.Pod) *Pod {
	pod := &Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}}
	if p.Spec.HostNetwork || p.Spec.NodeName == "" || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return pod
	}
	pod.UID, pod.Labels, pod.Node, pod.StaticUID = p.UID, p.Labels, p.Spec.NodeName, p.Annotations[corev1.MirrorPodAnnotationKey]
	addresses := lists.Map(p.Status.PodIPs, func(ip corev1.PodIP) string { return ip.IP })
	pod.Reported = len(addresses) > 0
	for _, condition := range p.Status.Conditions {
		if condition.Type == addressCondition && !pod.Reported {
			addresses = strings.Fields(condition.Message)
		}
	}
	// The API holds podIPs to one plain address of each family, but a host may put any text into the condition.
	for _, text := range addresses {
		ip, err := netip.ParseAddr(text)
		if err == nil && ip.Zone() == "" && !slices.ContainsFunc(pod.IPs, func(held netip.Addr) bool { return held.Is4() == ip.Is4() }) {
			pod.IPs = append(pod.IPs, ip)
		}
	}
	sidecars := lists.Filter(p.Spec.InitContainers, func(c corev1.Container) bool {
		return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
	for _, container := range slices.Concat(p.Spec.Containers, sidecars) {
		for _, port := range container.Ports {
			if port.Name != "" {
				pod.Ports = append(pod.Ports, NamedPort{port.Name, port.Protocol, uint16(port.ContainerPort)})
			}
		}
	}
	return pod
}

func trimPolicy(p *networkingv1.NetworkPolicy) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}, Spec: p.Spec}
}

func trimNamespace(n *corev1.Namespace) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}
}

// node is what is kept of this host's Node.
type node struct {
	metav1.ObjectMeta
	subnets []netip.Prefix
}

func trimNode(n *corev1.Node) *node {
	trimmed := &node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	for _, text := range n.Spec.PodCIDRs {
		if subnet, err := netip.ParsePrefix(text); err == nil {
			trimmed.subnets = append(trimmed.subnets, subnet.Masked())
		}
	}
	return trimmed
}
