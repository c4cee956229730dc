package balancer

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// patience outlasts the differences in when hosts notice that the API is down, and a restart of kube-proxy. A move cuts connections.
	patience = 15 * time.Second

	healthTimeout  = time.Second
	kubeProxyProbe = "http://127.0.0.1:10256/healthz"
)

// knowledge is what a host has last read from the API. It is kept on disk, for a start while the API is down.
type knowledge struct {
	// NodeName is the identity for the Lease, once the configuration no longer has it.
	NodeName string   `json:"nodeName"`
	Targets  []target `json:"targets"`
	NotReady bool     `json:"notReady,omitempty"`
	// Excluded means that the Node has the label that keeps it out of load balancers.
	Excluded bool `json:"excluded,omitempty"`
}

// bars reports whether the host may never announce. Masters that run no pods are excluded too, and may be all the hosts that there are.
func (k knowledge) bars(master bool) bool { return k.Excluded && !master }

// target is an address of a Service.
type target struct {
	Address netip.Addr `json:"address"`
	// HealthCheck is set with externalTrafficPolicy: Local. There kube-proxy says whether it has a pod of this host's to send to.
	HealthCheck netip.AddrPort `json:"healthCheck,omitzero"`
}

func learn(services []*corev1.Service, node *corev1.Node) knowledge {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	k := knowledge{NotReady: !isReady(node), Excluded: excluded}
	for _, s := range services {
		if !wantsAddress(s) {
			continue
		}
		for _, ip := range addressesOf(s) {
			t := target{Address: ip}
			if isLocal(s) {
				t.HealthCheck = netip.AddrPortFrom(nodeAddress(node, familyOf(ip)), uint16(s.Spec.HealthCheckNodePort))
			}
			k.Targets = append(k.Targets, t)
		}
	}
	slices.SortFunc(k.Targets, func(a, b target) int { return a.Address.Compare(b.Address) })
	return k
}

// nodeAddress is where kube-proxy serves node ports. In its nftables mode it does not on loopback.
func nodeAddress(node *corev1.Node, family corev1.IPFamily) netip.Addr {
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if err == nil && address.Type == corev1.NodeInternalIP && familyOf(ip) == family {
			return ip
		}
	}
	if family == corev1.IPv6Protocol {
		return netip.IPv6Loopback()
	}
	return plan.Loopback
}

// fitness is what a host finds out by itself.
type fitness struct {
	master, proxyServes, reachesAPI bool
	// hasPods is by health check.
	hasPods map[netip.AddrPort]bool
}

// offersOf only lowers the priority for what is wrong with a host, as it may be wrong with all.
func offersOf(k knowledge, f fitness, ranges plan.AddressRanges) map[netip.Addr]announce.Offer {
	offer := announce.Offer{Priority: announce.Fit, Patience: patience}
	// Each fault outweighs all that follow it.
	for i, fault := range []bool{!f.proxyServes, !f.reachesAPI, k.NotReady, k.Excluded} {
		if fault {
			offer.Priority -= 0x80 >> i
		}
	}
	if k.bars(f.master) {
		offer = announce.Offer{}
	}
	offers := map[netip.Addr]announce.Offer{}
	for _, t := range k.Targets {
		if !ranges.Contains(t.Address) {
			continue
		}
		offers[t.Address] = offer
		if t.HealthCheck.IsValid() && !f.hasPods[t.HealthCheck] {
			offers[t.Address] = announce.Offer{}
		}
	}
	return offers
}

// askHealth gives the status and the body of one of kube-proxy's health checks, or zero.
func askHealth(ctx context.Context, transport http.RoundTripper, url string) (status int, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	body, _ = io.ReadAll(io.LimitReader(response.Body, 4<<10)) // half a body does not parse
	return response.StatusCode, body
}

// hasLocalPods goes by the last answer while there is none: kube-proxy's rules stay while it restarts.
func hasLocalPods(ctx context.Context, transport http.RoundTripper, check netip.AddrPort, last bool) bool {
	var answer struct{ LocalEndpoints *int }
	_, body := askHealth(ctx, transport, "http://"+check.String()+"/healthz")
	if json.Unmarshal(body, &answer) != nil || answer.LocalEndpoints == nil {
		return last
	}
	return *answer.LocalEndpoints > 0
}
