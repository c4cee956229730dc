package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/command"
)

// Block is a rule or policy of the operator's that stops pod traffic.
type Block struct{ Problem, Remedy string }

// ForwardBlock looks in the plain iptables and nftables rules for what is sure to drop a new
// connection between two pods. It passes over rules that it cannot judge, and changes nothing.
func ForwardBlock(ctx context.Context, pods netip.Prefix) (Block, bool) {
	// A tool that is missing, or whose backend is, holds no rules.
	output := func(program string, args ...string) string {
		text, _ := command.Run(ctx, program, args...)
		return text
	}
	tool := "iptables"
	if pods.Addr().Is6() {
		tool = "ip6tables"
	}
	// The pod network adds its own ACCEPT at the end of one backend's FORWARD, so only that chain's policy does no harm.
	legacy := installed(tool) && !strings.Contains(output(tool, "--version"), "nf_tables")
	// firewalld and ufw keep rules in these chains too, and are opened by the install.
	if len(Active(ctx)) == 0 {
		if block, found := iptablesBlock(tool, output(tool+"-save"), pods, false); found {
			return block, true
		}
	}
	if !legacy {
		if block, found := iptablesBlock(tool+"-legacy", output(tool+"-legacy-save"), pods, true); found {
			return block, true
		}
	}
	return nftablesBlock(output("nft", "list", "ruleset"), pods, legacy)
}

// fit is whether a rule's conditions hold for pod traffic. That of several conditions is their least.
type fit int

const (
	never fit = iota
	maybe
	always
)

func (f fit) not() fit { return always - f }

func addressFit(text string, pods netip.Prefix) fit {
	if !strings.Contains(text, "/") {
		text += fmt.Sprint("/", pods.Addr().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return maybe
	case !prefix.Overlaps(pods):
		return never
	case prefix.Bits() <= pods.Bits():
		return always
	}
	return maybe
}

func linkFit(name string) fit {
	name = strings.Trim(name, `"`)
	if name == host.PodBridge || name == host.OverlayLink || strings.ContainsAny(name, "+*@{!") {
		return maybe
	}
	return never
}

func stateFit(states string) fit {
	if strings.ContainsAny(states, "{!") {
		return maybe
	}
	if slices.Contains(strings.Split(strings.ToLower(states), ","), "new") {
		return always
	}
	return never
}

// verdict is what a rule or a chain does with pod traffic.
type verdict int

const (
	goesOn verdict = iota
	// mayPass also stands for whatever cannot be judged.
	mayPass
	dropped
	returns
	jumps
)

type filterRule struct {
	text    string
	fit     fit
	verdict verdict
	// target is the chain that the rule jumps to.
	target string
}

// walk follows pod traffic through a chain, and gives the rule that drops it.
func walk(chains map[string][]filterRule, chain string) (_ verdict, culprit string) {
	mayHaveReturned := false
	for _, r := range chains[chain] {
		if r.fit == never {
			continue
		}
		if r.verdict == jumps {
			// The kernel refuses a loop of jumps.
			r.verdict, r.text = walk(chains, r.target)
		}
		switch {
		case r.verdict == mayPass:
			return mayPass, ""
		case r.verdict == dropped && r.fit == always && !mayHaveReturned:
			return dropped, r.text
		case r.verdict == returns && r.fit == always:
			return goesOn, ""
		case r.verdict == returns:
			mayHaveReturned = true
		}
	}
	return goesOn, ""
}

// blockIn judges a chain at the forward hook. accept holds the commands that let pod traffic pass.
func blockIn(chains map[string][]filterRule, chain, place string, dropsByPolicy bool, accept string) (Block, bool) {
	remedy := "accept pod traffic first, here and in the rules that are loaded at boot: " + accept
	switch verdict, culprit := walk(chains, chain); {
	case verdict == dropped:
		return Block{fmt.Sprintf("the rule `%s` in %s stops pod traffic", culprit, place), remedy}, true
	case verdict == goesOn && dropsByPolicy:
		return Block{fmt.Sprintf("the drop policy of %s stops pod traffic", place), remedy}, true
	}
	return Block{}, false
}
