package plan

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// This file has the floating addresses, which move between hosts: controlPlaneVIP, and those of LoadBalancer Services.

// LoadBalancer is on while it has addresses.
type LoadBalancer struct {
	Addresses AddressRanges `json:"addresses,omitempty"`
}

// On reports whether Services get addresses.
func (b LoadBalancer) On() bool { return len(b.Addresses) > 0 }

// The ConfigMap of this name in kube-system has, under this key and in JSON, the ranges that the masters allocate from.
// So a master that missed a change takes no address away. The allocator's Lease has the same name.
const (
	LoadBalancerObject = "sealer-load-balancer"
	LoadBalancerKey    = "addresses"
)

// FloatingInput is the input of FloatAddresses.
type FloatingInput struct {
	VIP          netip.Addr    `json:"vip,omitzero"`
	LoadBalancer AddressRanges `json:"loadBalancer,omitempty"`
	// StandAside has a master pass the VIP on, as it is about to be disrupted.
	StandAside bool `json:"standAside,omitempty"`
}

// FloatingReport is what a host's node services say of the floating addresses.
type FloatingReport struct {
	// Problem is why the host can announce none.
	Problem string `json:"problem,omitempty"`
	// HeldVIP is the VIP while this master holds it, and VIPProblem why it cannot.
	HeldVIP    netip.Addr `json:"heldVIP,omitzero"`
	VIPProblem string     `json:"vipProblem,omitempty"`
	// Announces lists the ranges that are on the host's networks, once it has read the Services.
	Announces AddressRanges `json:"announces,omitempty"`
	// Allocates and Services come from the one master that allocates. AllocatorProblem is why a master has failed to.
	Allocates        AddressRanges     `json:"allocates,omitempty"`
	Services         []BalancedService `json:"services,omitempty"`
	AllocatorProblem string            `json:"allocatorProblem,omitempty"`
	// Unlisted counts the Services for which the report has no room.
	Unlisted int `json:"unlisted,omitempty"`
}

// ListServices keeps as many as fit, those with a problem first. The leader refuses a large report, and takes its host for silent.
func (r *FloatingReport) ListServices(services []BalancedService) {
	const problemLength = 400
	room := 8 << 10
	troubled := slices.DeleteFunc(slices.Clone(services), func(s BalancedService) bool { return s.Problem == "" })
	sound := slices.DeleteFunc(slices.Clone(services), func(s BalancedService) bool { return s.Problem != "" })
	for _, service := range slices.Concat(troubled, sound) {
		service.Problem = fmt.Sprintf("%.*s", problemLength, service.Problem)
		room -= len(values.Encode(service))
		if room < 0 {
			break
		}
		r.Services = append(r.Services, service)
	}
	r.Unlisted = len(services) - len(r.Services)
}

// BalancedService is a Service of the type LoadBalancer.
type BalancedService struct {
	// Name is namespace/name.
	Name      string        `json:"name"`
	Addresses []HeldAddress `json:"addresses,omitempty"`
	Problem   string        `json:"problem,omitempty"`
}

// HeldAddress is a floating address. Holder is the Node that announces it, if one does.
type HeldAddress struct {
	Address netip.Addr `json:"address"`
	Holder  string     `json:"holder,omitempty"`
}

func (a HeldAddress) String() string {
	if a.Holder == "" {
		return a.Address.String() + " with no known holder"
	}
	return a.Address.String() + " on " + a.Holder
}

// FloatingStatus is the floating addresses' part of a Status.
type FloatingStatus struct {
	VIP      HeldAddress       `json:"controlPlaneVIP,omitzero"`
	Services []BalancedService `json:"loadBalancers,omitempty"`
	// Unlisted counts the Services that are left out of that list.
	Unlisted int `json:"unlistedLoadBalancers,omitempty"`
}

// NeedsStrictARP reports whether kube-proxy would otherwise have every host answer for a Service's address.
func (s Spec) NeedsStrictARP() bool { return s.LoadBalancer.On() && s.Network.ProxyMode == "ipvs" }

// ProxyFields are the operator's fields of kube-proxy's configuration, and what the load balancer needs.
func (s Spec) ProxyFields() Fields {
	fields := s.Kubernetes.Kubeadm.Proxy
	if !s.NeedsStrictARP() {
		return fields
	}
	var ipvs Fields
	_ = json.Unmarshal(fields["ipvs"], &ipvs) // it may not be set
	return values.With(fields, "ipvs", values.Encode(values.With(ipvs, "strictARP", values.Encode(true))))
}
