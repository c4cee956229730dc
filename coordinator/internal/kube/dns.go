package kube

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DNSAnswers reports whether the DNS Service resolves the API's name. It asks only
// once the Service has a ready endpoint: before, the query could only time out, or leave by the default route.
func (c *Client) DNSAnswers(ctx context.Context, service netip.Addr, domain string) bool {
	if !c.dnsHasEndpoint(ctx) {
		return false
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(service, 53).String())
	}}
	// One replica may sit on a host that has just died.
	for range 3 {
		query, cancel := context.WithTimeout(ctx, time.Second)
		_, err := resolver.LookupNetIP(query, "ip4", "kubernetes.default.svc."+domain+".")
		cancel()
		if err == nil {
			return true
		}
	}
	return false
}

func (c *Client) dnsHasEndpoint(ctx context.Context) bool {
	list, err := c.api.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kube-dns"})
	if !apierrors.IsNotFound(err) {
		return err == nil && slices.ContainsFunc(list.Items, hasReadyEndpoint)
	}
	// Kubernetes before 1.21.
	old, err := c.api.CoreV1().Endpoints(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	return err == nil && len(old.Subsets) > 0 && len(old.Subsets[0].Addresses) > 0
}

func hasReadyEndpoint(slice discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
		return e.Conditions.Ready == nil || *e.Conditions.Ready
	})
}
