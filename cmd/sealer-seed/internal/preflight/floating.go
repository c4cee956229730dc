package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// probedPerRange bounds the ARP requests, which a switch may take for an attack. These addresses are given out first.
const probedPerRange = 32

// RequireAddresses examines the floating addresses and the controlPlaneEndpoint that are new in the next spec.
// What the committed spec has, this cluster itself may be answering for.
func RequireAddresses(ctx context.Context, f *fleet.Fleet, committed, next plan.Spec, hosts fleet.Hosts) error {
	ours := committed.LoadBalancer.Addresses
	if vip := committed.ControlPlaneVIP; vip.IsValid() {
		ours = append(slices.Clone(ours), plan.AddressRange{First: vip, Last: vip})
	}
	s := survey{fleet: f, ours: ours}
	var errs []error
	if vip := next.ControlPlaneVIP; vip.IsValid() && vip != committed.ControlPlaneVIP {
		errs = append(errs, s.require(ctx, "controlPlaneVIP", "master", plan.AddressRanges{{First: vip, Last: vip}}, hosts.Masters()))
	}
	added := slices.DeleteFunc(slices.Clone(next.LoadBalancer.Addresses), func(r plan.AddressRange) bool {
		return slices.Contains(committed.LoadBalancer.Addresses, r)
	})
	errs = append(errs, s.require(ctx, "loadBalancer.addresses", "host", added, hosts.Masters(), hosts.Workers()))
	if masters := hosts.Masters().Where(canSurvey); len(masters) > 0 {
		errs = append(errs, s.tryEndpoint(ctx, committed, next, masters[0]))
	}
	return errors.Join(errs...)
}

func canSurvey(h *fleet.Host) bool {
	return h.Reachable() && (h.Staged != "" || h.Spared || h.Info.Format == release.Format)
}

type survey struct {
	fleet *fleet.Fleet
	// ours are never probed.
	ours plan.AddressRanges
}

// require asks one group of hosts after the other, until each range is found on a network. One host of that network then probes it.
func (s survey) require(ctx context.Context, field, who string, ranges plan.AddressRanges, groups ...fleet.Hosts) error {
	var errs []error
	askedAll := true
	for _, group := range groups {
		if len(ranges) == 0 {
			break
		}
		asked := group.Where(canSurvey)
		askedAll = askedAll && len(asked) == len(group)
		results, err := fleet.Gather(asked, func(h *fleet.Host) (api.AddressSurveyResult, error) {
			return fleet.Call(ctx, h, api.CallSurveyAddresses, api.AddressSurvey{Ranges: ranges})
		})
		if err != nil {
			return err
		}
		for _, h := range asked {
			elsewhere := ranges.Without(results[h].OnLink)
			for _, r := range ranges.Without(elsewhere) {
				errs = append(errs, s.requireUnused(ctx, field, r, h))
			}
			ranges = elsewhere
		}
	}
	if len(ranges) > 0 && !askedAll {
		s.fleet.Notef("warning: %s: %s is on the network of no %s that could be asked", field, plan.NameSome(ranges), who)
	}
	if len(ranges) > 0 && askedAll {
		errs = append(errs, fmt.Errorf("%s: %s is on no %s's network, so no host was changed; "+
			"choose addresses in the subnet of a %[3]s's interface, other than its first and last", field, plan.NameSome(ranges), who))
	}
	return errors.Join(errs...)
}

func (s survey) requireUnused(ctx context.Context, field string, r plan.AddressRange, from *fleet.Host) error {
	var request api.AddressSurvey
	for ip := range (plan.AddressRanges{r}).Without(s.ours).All() {
		request.Probe = append(request.Probe, ip)
		if len(request.Probe) == probedPerRange {
			break
		}
	}
	if len(request.Probe) == 0 {
		return nil
	}
	result, err := fleet.Call(ctx, from, api.CallSurveyAddresses, request)
	if err != nil || len(result.InUse) == 0 {
		return err
	}
	var used []string
	for _, ip := range slices.SortedFunc(maps.Keys(result.InUse), netip.Addr.Compare) {
		used = append(used, fmt.Sprintf("%s (by %s)", ip, oneLine(result.InUse[ip])))
	}
	return fmt.Errorf("%s: %s is in use, so no host was changed; choose addresses that no machine has, and that DHCP does not give out",
		field, plan.NameSome(used))
}

// tryEndpoint only warns, since the balancer may be set up later, or be out of the masters' reach.
func (s survey) tryEndpoint(ctx context.Context, committed, next plan.Spec, master *fleet.Host) error {
	endpoint := next.ControlPlaneEndpoint
	if endpoint == "" || endpoint == committed.ControlPlaneEndpoint {
		return nil
	}
	result, err := fleet.Call(ctx, master, api.CallSurveyAddresses, api.AddressSurvey{Endpoint: endpoint})
	// Before the install, a balancer has no server to pass a connection to.
	awaitsInstall := result.EndpointRefused && (len(committed.Hosts) == 0 || committed.StageOnly)
	awaitsVIP := next.ControlPlaneVIP != committed.ControlPlaneVIP && slices.Contains(result.EndpointIPs, next.ControlPlaneVIP)
	if result.EndpointError != "" && !awaitsInstall && !awaitsVIP {
		s.fleet.Notef("warning: nothing answers %s at the controlPlaneEndpoint %s (%s), and kubeconfigs will name it; "+
			"set up your balancer there, or use controlPlaneVIP for an address that the masters hold",
			master.Name, endpoint, oneLine(result.EndpointError))
	}
	return err
}
