package cloud

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

var everywhere = netip.MustParsePrefix("0.0.0.0/0")

// rule lets a range in through the security group.
type rule struct {
	Ports       string `json:"PortRange"`
	From        string `json:"SourceCidrIp"`
	Description string
}

// heldRules lists the rules that are ours.
func (a *Account) heldRules(ctx context.Context, v *Inventory) ([]rule, error) {
	if v.group.ID == "" {
		return nil, nil
	}
	var reply struct{ Permissions struct{ Permission []rule } }
	err := a.call(ctx, ecs, "DescribeSecurityGroupAttribute", params{"SecurityGroupId": v.group.ID, "Direction": "ingress"}, &reply)
	held := slices.DeleteFunc(reply.Permissions.Permission, func(r rule) bool { return r.Description != a.mark() })
	for i := range held {
		if !strings.Contains(held[i].From, "/") {
			held[i].From += "/32"
		}
	}
	return held, err
}

// ruleChanges sets the rules beside allowFrom. A file without that field keeps the cluster's, so a stale one opens nothing.
func (a *Account) ruleChanges(ctx context.Context, v *Inventory) (opening, closing []rule, _ error) {
	held, err := a.heldRules(ctx, v)
	if err != nil {
		return nil, nil, err
	}
	if present := sourcesOf(held); len(a.Cloud.AllowFrom) == 0 && !slices.Contains(present, everywhere) {
		a.Cloud.AllowFrom = present
	}
	sources := a.Cloud.AllowFrom
	if len(sources) == 0 {
		sources = append(sourcesOf(held), everywhere)
		a.Note(fmt.Sprintf("warning: SSH (22) and the API (%d) are open to the whole internet; limit them with alicloud.allowFrom", plan.APIServerPort))
	}
	var wanted []rule
	for _, from := range sources {
		for _, port := range []int{22, plan.APIServerPort} {
			if r := (rule{fmt.Sprintf("%d/%[1]d", port), from.String(), a.mark()}); !slices.Contains(wanted, r) {
				wanted = append(wanted, r)
			}
		}
	}
	without := func(rules, except []rule) []rule {
		return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return slices.Contains(except, r) })
	}
	return without(wanted, held), without(held, wanted), nil
}

func sourcesOf(rules []rule) (sources []netip.Prefix) {
	for _, r := range rules {
		if from, err := netip.ParsePrefix(r.From); err == nil && !slices.Contains(sources, from) {
			sources = append(sources, from)
		}
	}
	return sources
}

func describeRules(opening, closing []rule) (lines []string) {
	for i, rules := range [][]rule{opening, closing} {
		for _, from := range sourcesOf(rules) {
			lines = append(lines, []string{"open", "close"}[i]+" SSH and the API to "+from.String())
		}
	}
	return lines
}

// PreviewRules says how EnsureBase would change who reaches a cluster that exists.
func (a *Account) PreviewRules(ctx context.Context, v *Inventory) ([]string, error) {
	if v.group.ID == "" {
		return nil, nil
	}
	opening, closing, err := a.ruleChanges(ctx, v)
	return describeRules(opening, closing), err
}

// ensureRules opens before it closes, and leaves rules that are not ours.
func (a *Account) ensureRules(ctx context.Context, v *Inventory) error {
	opening, closing, err := a.ruleChanges(ctx, v)
	for _, line := range describeRules(opening, closing) {
		a.Note("security group: " + line)
	}
	change := func(action string, rules []rule) {
		for _, r := range rules {
			if err == nil {
				err = a.call(ctx, ecs, action, params{
					"SecurityGroupId": v.group.ID, "Permissions.1.IpProtocol": "TCP", "Permissions.1.PortRange": r.Ports,
					"Permissions.1.SourceCidrIp": r.From, "Permissions.1.Description": r.Description,
				}, nil)
			}
		}
	}
	change("AuthorizeSecurityGroup", opening)
	change("RevokeSecurityGroup", closing)
	return err
}
