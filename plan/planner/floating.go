package planner

import (
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// addFloatingAddresses comes before the control plane's steps, so that a master has passed the VIP on when those restart it.
func (s cluster) addFloatingAddresses(b *builder, h plan.Host) {
	input := plan.FloatingInput{VIP: s.Spec.ControlPlaneVIP, LoadBalancer: s.Spec.LoadBalancer.Addresses}
	mayHoldVIP := input.VIP.IsValid() && h.Role == plan.Master
	stage := s.Slots[h.ID].Stage
	input.StandAside = mayHoldVIP && (stage == fsm.Changing || (h.Leaves() && stage != ""))
	if mayHoldVIP || s.Spec.LoadBalancer.On() {
		b.addWith(plan.FloatAddresses, input)
	}
}

func (s cluster) addLoadBalancer(b *builder) {
	if s.Spec.LoadBalancer.On() {
		b.add(plan.ServeLoadBalancer)
	}
}

func floatingConflicts(s plan.Spec) (found []error) {
	for _, h := range s.Hosts {
		if h.IP.IsValid() && h.IP == s.ControlPlaneVIP {
			found = append(found, fmt.Errorf("%s has the address of controlPlaneVIP, %s; choose one that no machine has", h.Address, h.IP))
		}
		if s.LoadBalancer.Addresses.Contains(h.IP) {
			found = append(found, fmt.Errorf("%s has the address %s, inside loadBalancer.addresses; leave it out of those", h.Address, h.IP))
		}
	}
	return found
}

// lostAddresses says which floating addresses would stop answering.
func lostAddresses(before, next plan.Settings) (acts []string) {
	if was := before.ControlPlaneVIP; was.IsValid() && was != next.ControlPlaneVIP {
		acts = append(acts, fmt.Sprintf("give up the controlPlaneVIP %s, and cut off the kubeconfigs that name it", was))
	}
	if lost := before.LoadBalancer.Addresses.Without(next.LoadBalancer.Addresses); len(lost) > 0 {
		acts = append(acts, "drop "+plan.NameSome(lost)+" from loadBalancer.addresses, and so from any Service")
	}
	return acts
}

// reportFloating shows who holds what. Once nothing else is under way, it keeps a cluster whose addresses do not work from being ready.
func (r *view) reportFloating(status *plan.Status) {
	if r.Spec.StageOnly || (!r.Spec.ControlPlaneVIP.IsValid() && !r.Spec.LoadBalancer.On()) {
		return
	}
	status.VIP.Address = r.Spec.ControlPlaneVIP
	var allocated plan.AddressRanges
	for _, h := range r.Spec.Masters() {
		report := r.o.report(h.ID).Floating
		if report.HeldVIP.IsValid() && report.HeldVIP == r.Spec.ControlPlaneVIP {
			status.VIP.Holder = h.NodeName
		}
		if len(report.Allocates) > 0 {
			allocated, status.Services, status.Unlisted = report.Allocates, report.Services, report.Unlisted
		}
	}
	status.Warnings = append(status.Warnings, serviceWarnings(status.FloatingStatus)...)
	// A master whose agent is silent may well hold the VIP, or allocate.
	undecided := func(h plan.HostStatus) bool {
		return !h.Done && (!h.Unreachable || slices.Contains(h.Roles, plan.Master))
	}
	if !status.Settled || slices.ContainsFunc(status.Hosts, undecided) {
		return
	}
	if status.VIP.Holder != "" {
		for _, problem := range r.floatingProblems(r.Spec.Masters(), vipProblem) {
			status.Warnings = append(status.Warnings, "controlPlaneVIP cannot move to "+problem)
		}
	}
	lack, lacks := r.floatingLack(status.VIP, allocated)
	if !lacks {
		return
	}
	status.Ready, status.Settled, status.Waiting = false, false, lack.awaited
	if len(lack.causes) > 0 && status.Failure == nil {
		status.Failure = &plan.Failure{Step: lack.field, Message: plan.NameSome(lack.causes), Remedy: lack.remedy, Attempts: 1}
	}
}

func serviceWarnings(status plan.FloatingStatus) (warnings []string) {
	for _, service := range status.Services {
		if service.Problem != "" {
			warnings = append(warnings, "the Service "+service.Name+": "+service.Problem)
		}
	}
	// Those with a problem are listed first.
	if status.Unlisted > 0 && len(warnings) == len(status.Services) {
		warnings = append(
			warnings,
			"more Services may have a problem; see `kubectl get events -A --field-selector source="+plan.LoadBalancerObject+"`",
		)
	}
	return warnings
}

// floatingLack is what a field of the Clusterfile still needs. Without causes, it only takes time.
type floatingLack struct {
	field, awaited string
	causes         []string
	remedy         string
}

func (r *view) floatingLack(vip plan.HeldAddress, allocated plan.AddressRanges) (floatingLack, bool) {
	const seeLog = "see `journalctl -u sealer-node` there"
	wanted := r.Spec.LoadBalancer.Addresses
	broken := r.floatingProblems(r.Spec.Hosts, func(f plan.FloatingReport) string { return f.Problem })
	unannounced := wanted
	for _, h := range r.Spec.Hosts {
		unannounced = unannounced.Without(r.o.report(h.ID).Floating.Announces)
	}
	switch {
	case len(broken) > 0:
		return floatingLack{string(plan.FloatAddresses), "the hosts to announce addresses", broken, seeLog}, true
	case vip.Address.IsValid() && vip.Holder == "":
		causes := r.floatingProblems(r.Spec.Masters(), vipProblem)
		return floatingLack{"controlPlaneVIP", "a master to hold controlPlaneVIP", causes, "mend that, or choose another address"}, true
	case len(unannounced) > 0:
		causes := []string{"no host that reports can announce " + plan.NameSome(unannounced)}
		const remedy = "choose addresses of the network of a host that is not excluded from load balancers"
		return floatingLack{"loadBalancer", "a host to announce loadBalancer.addresses", causes, remedy}, true
	case len(wanted) > 0 && len(allocated) == 0:
		causes := r.floatingProblems(r.Spec.Masters(), func(f plan.FloatingReport) string { return f.AllocatorProblem })
		return floatingLack{"loadBalancer", "a master to allocate loadBalancer.addresses", causes, seeLog}, true
	case !slices.Equal(wanted, allocated) && len(wanted) > 0:
		causes := []string{"the masters allocate from " + plan.NameSome(allocated)}
		remedy := "if it was edited, delete the ConfigMap " + plan.LoadBalancerObject + " in kube-system"
		return floatingLack{"loadBalancer", "the masters to allocate loadBalancer.addresses", causes, remedy}, true
	}
	return floatingLack{}, false
}

func vipProblem(f plan.FloatingReport) string { return f.VIPProblem }

// floatingProblems lists, each after its host's address, the problems of one kind.
func (r *view) floatingProblems(hosts []plan.Host, of func(plan.FloatingReport) string) (problems []string) {
	for _, h := range hosts {
		if problem := of(r.o.report(h.ID).Floating); problem != "" && !r.held(h) {
			problems = append(problems, h.Address+": "+problem)
		}
	}
	return problems
}
