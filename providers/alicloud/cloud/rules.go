package cloud

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const sshPort = 22

var everywhere = netip.MustParsePrefix("0.0.0.0/0")

// purpose says why a rule is there. It follows our mark in the rule's description.
type purpose string

const (
	forAllowFrom purpose = ""
	forSeed      purpose = ", for a seed"
	forOneLogin  purpose = ", for one login"
)

// rule lets a range in through the security group.
type rule struct {
	ports, from string
	purpose     purpose
}

func ruleFor(port int, from netip.Prefix, why purpose) rule {
	return rule{fmt.Sprintf("%d/%[1]d", port), from.String(), why}
}

// rulesFor has SSH last, so a range that can log in has the API too.
func rulesFor(from netip.Prefix, why purpose) []rule {
	return []rule{ruleFor(plan.APIServerPort, from, why), ruleFor(sshPort, from, why)}
}

func only(rules []rule, why purpose) []rule {
	return lists.Filter(rules, func(r rule) bool { return r.purpose == why })
}

// heldRules lists the rules that are ours, oldest first, and counts the others.
func (v *Inventory) heldRules(ctx context.Context) (held []rule, others int, _ error) {
	if v.group.ID == "" {
		return nil, 0, nil
	}
	type permission struct{ PortRange, SourceCidrIP, Description, CreateTime string }
	var reply struct {
		Permissions struct{ Permission []permission }
	}
	err := v.call(ctx, ecs, "DescribeSecurityGroupAttribute", params{"SecurityGroupId": v.group.ID, "Direction": "ingress"}, &reply)
	all := reply.Permissions.Permission
	slices.SortStableFunc(all, func(x, y permission) int { return strings.Compare(x.CreateTime, y.CreateTime) })
	for _, p := range all {
		if !strings.Contains(p.SourceCidrIP, "/") {
			p.SourceCidrIP += "/32"
		}
		why, marked := strings.CutPrefix(p.Description, v.mark())
		if marked && slices.Contains([]purpose{forAllowFrom, forSeed, forOneLogin}, purpose(why)) {
			held = append(held, rule{p.PortRange, p.SourceCidrIP, purpose(why)})
		}
	}
	return held, len(all) - len(held), err
}

// ruleChanges sets the rules beside allowFrom. A file without that field keeps the cluster's, so a stale one opens nothing.
func (v *Inventory) ruleChanges(ctx context.Context) (opening, closing []rule, _ error) {
	held, _, err := v.heldRules(ctx)
	if err != nil {
		return nil, nil, err
	}
	sources := v.Cloud.AllowFrom
	if len(sources) == 0 {
		switch present := sourcesOf(only(held, forAllowFrom)); {
		case len(present) == 0:
			return nil, only(held, forOneLogin), nil
		case slices.Contains(present, everywhere):
			sources = present
			v.Note(
				fmt.Sprintf(
					"warning: SSH (%d) and the API (%d) are open to the whole internet; limit them with alicloud.allowFrom",
					sshPort,
					plan.APIServerPort,
				),
			)
		default:
			sources, v.Cloud.AllowFrom = present, present
		}
	}
	var wanted []rule
	for _, from := range sources {
		wanted = append(wanted, lists.Without(rulesFor(from, forAllowFrom), wanted...)...)
	}
	return lists.Without(wanted, held...), lists.Without(held, wanted...), nil
}

func sourcesOf(rules []rule) (sources []netip.Prefix) {
	for _, r := range rules {
		if from, err := netip.ParsePrefix(r.from); err == nil && !slices.Contains(sources, from) {
			sources = append(sources, from)
		}
	}
	return sources
}

// describeRules does not say of a range that it is closed, if it only gets another purpose.
func describeRules(opening, closing []rule) (lines []string) {
	opened := sourcesOf(opening)
	for _, from := range opened {
		lines = append(lines, "open SSH and the API to "+from.String())
	}
	for _, from := range lists.Without(sourcesOf(closing), opened...) {
		lines = append(lines, "close SSH and the API to "+from.String())
	}
	return lines
}

// PreviewRules says how an apply would change who reaches the cluster.
func (v *Inventory) PreviewRules(ctx context.Context) ([]string, error) {
	switch {
	case v.group.ID != "":
		opening, closing, err := v.ruleChanges(ctx)
		return describeRules(opening, closing), err
	case len(v.Cloud.AllowFrom) == 0:
		return []string{"open SSH and the API to this machine's address"}, nil
	}
	return nil, nil
}

// ensureRules leaves rules that are not ours.
func (v *Inventory) ensureRules(ctx context.Context) error {
	opening, closing, err := v.ruleChanges(ctx)
	if err != nil {
		return err
	}
	return v.changeRules(ctx, opening, closing)
}

// changeRules opens before it closes. But ECS tells rules apart by ports and range only, so one that gets another purpose goes first.
func (v *Inventory) changeRules(ctx context.Context, opening, closing []rule) error {
	for _, line := range describeRules(opening, closing) {
		v.Note("security group: " + line)
	}
	inTheWay := lists.Filter(closing, func(old rule) bool {
		return slices.ContainsFunc(opening, func(r rule) bool { return r.ports == old.ports && r.from == old.from })
	})
	if err := v.callForEach(ctx, revoke, inTheWay...); err != nil {
		return err
	}
	if err := v.callForEach(ctx, authorize, opening...); err != nil {
		return err
	}
	return v.callForEach(ctx, revoke, lists.Without(closing, inTheWay...)...)
}

// The actions that add a rule to a security group, and take one away.
const authorize, revoke = "AuthorizeSecurityGroup", "RevokeSecurityGroup"

func (v *Inventory) callForEach(ctx context.Context, action string, rules ...rule) error {
	for _, r := range rules {
		err := v.call(ctx, ecs, action, params{
			"SecurityGroupId": v.group.ID, "Permissions.1.IpProtocol": "TCP", "Permissions.1.PortRange": r.ports,
			"Permissions.1.SourceCidrIp": r.from, "Permissions.1.Description": v.mark() + string(r.purpose),
		}, nil)
		// The rule may be gone through this very call, if its first reply was lost.
		if err != nil && (action != revoke || !is(err, gone)) {
			return err
		}
	}
	return nil
}
