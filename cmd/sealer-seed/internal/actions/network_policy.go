package actions

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

const keepPoliciesDormant = "with network.policy: false they stay without effect"

// networkLosses is losses for the network. restore may be nil.
func (p proposal) networkLosses(restore *restoration) []string {
	if p.committed.Installed() {
		return planner.NetworkWeakenings(p.committed.Spec.Network, p.next.Network)
	}
	if restore != nil {
		return planner.NetworkWeakenings(restore.State.Spec.Network, p.next.Network)
	}
	return nil
}

// dormantPolicies names the NetworkPolicies that the cluster has ignored so far, and that the proposal puts in force.
func (p proposal) dormantPolicies(ctx context.Context) (names []string, _ error) {
	if !p.committed.Installed() || p.committed.Spec.Network.Policy || !p.next.Network.Policy {
		return nil, nil
	}
	masters := append(p.hosts.Masters().Reachable().Enrolled().Without(p.committed.Gateway), p.committed.Gateway)
	list, _, err := fleet.First(ctx, masters, func(ctx context.Context, h *fleet.Host) (list metav1.PartialObjectMetadataList, _ error) {
		output, err := h.Run(ctx, nil, plan.BinDir+"/kubectl", "--kubeconfig", plan.AdminConfig, "--request-timeout", "20s",
			"get", "--raw", "/apis/networking.k8s.io/v1/networkpolicies")
		if err == nil {
			err = json.Unmarshal(output, &list)
		}
		return list, err
	})
	if err != nil {
		return nil, fmt.Errorf("the NetworkPolicies that will take effect cannot be listed: %w", err)
	}
	for _, policy := range list.Items {
		names = append(names, policy.Namespace+"/"+policy.Name)
	}
	return names, nil
}

// askAboutPolicies stands between policies that have never had an effect and the traffic that they would cut.
func (p proposal) askAboutPolicies(ctx context.Context, f *fleet.Fleet, options ApplyOptions) error {
	if r := options.restore; r != nil {
		// They are inside the snapshot.
		if p.next.Network.Policy && !r.State.Spec.Network.Policy {
			f.Notef("warning: any NetworkPolicies in the backup were not enforced then, and will be; %s", keepPoliciesDormant)
		}
		return nil
	}
	names, err := p.dormantPolicies(ctx)
	if err != nil {
		// This may be the apply that is to repair the API.
		f.Warn(err)
		return options.Confirm("enforce whatever NetworkPolicies the cluster has (" + keepPoliciesDormant + ")")
	}
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		f.Progress.Note(policyLine(name))
	}
	return options.Confirm(
		fmt.Sprintf("enforce NetworkPolicies that have had no effect so far: %s (%s)", plan.NameSome(names), keepPoliciesDormant),
	)
}

// policyLines are those of a plan.
func (p proposal) policyLines(ctx context.Context) (lines []string) {
	names, err := p.dormantPolicies(ctx)
	if err != nil {
		return []string{err.Error()}
	}
	for _, name := range names {
		lines = append(lines, policyLine(name))
	}
	return lines
}

func policyLine(name string) string { return "object: the NetworkPolicy " + name + " takes effect" }
