package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var (
	nftTable = regexp.MustCompile(`(?ms)^table ((?:ip6?|inet) \S+) \{[^\n]*\n(.*?)^\}`)
	nftChain = regexp.MustCompile(`(?ms)^\tchain (\S+) \{\n(.*?)^\t\}`)
	// nftNoise matches the statements that decide nothing.
	nftNoise = regexp.MustCompile(`\bcounter( packets \d+ bytes \d+)?|\blog( prefix "[^"]*")?( level \w+)?`)
)

// nftFamilies gives nft's word for the family of a range, and that for the other.
func nftFamilies(pods netip.Prefix) (own, other string) {
	if pods.Addr().Is6() {
		return "ip6", "ip"
	}
	return "ip", "ip6"
}

// nftablesBlock reads the output of `nft list ruleset`. A packet must pass every chain at the forward hook.
func nftablesBlock(ruleset string, pods netip.Prefix, iptablesIsLegacy bool) (Block, bool) {
	family, otherFamily := nftFamilies(pods)
	for _, match := range nftTable.FindAllStringSubmatch(ruleset, -1) {
		table, body := match[1], match[2]
		if table == "inet firewalld" || strings.HasPrefix(table, otherFamily+" ") || strings.Contains(body, "\tflags dormant") {
			continue
		}
		chains := map[string][]filterRule{}
		var hooked []string
		dropsByPolicy := map[string]bool{}
		for _, chain := range nftChain.FindAllStringSubmatch(body, -1) {
			name := chain[1]
			for line := range strings.Lines(chain[2]) {
				line = strings.TrimSpace(line)
				if strings.Contains(line, " hook forward ") {
					hooked, dropsByPolicy[name] = append(hooked, name), strings.Contains(line, "policy drop")
				} else {
					chains[name] = append(chains[name], nftablesRule(line, pods))
				}
			}
		}
		for _, name := range hooked {
			chain := table + " " + name
			if chain == family+" filter FORWARD" && !iptablesIsLegacy {
				continue // iptables has shown it
			}
			accept := fmt.Sprintf("`nft insert rule %[1]s saddr %[2]s accept && nft insert rule %[1]s daddr %[2]s accept`", chain+" "+family, pods)
			if block, found := blockIn(chains, name, "the nftables chain "+chain, dropsByPolicy[name], accept); found {
				return block, true
			}
		}
	}
	return Block{}, false
}

func nftablesRule(line string, pods netip.Prefix) filterRule {
	// A counter would make the same rule read differently each time.
	r := filterRule{
		text: strings.Join(strings.Fields(nftNoise.ReplaceAllString(ruleComment.ReplaceAllString(line, ""), "")), " "),
		fit:  always,
	}
	words := strings.Fields(r.text)
	family, otherFamily := nftFamilies(pods)
	starts := func(first ...string) bool {
		return len(words) > len(first) && slices.Equal(words[:len(first)], first)
	}
	for len(words) > 0 {
		condition, length := maybe, 1
		switch word := words[0]; {
		case slices.Contains(words, "vmap"), word == "accept", word == "goto", word == "queue", word == "xt":
			r.verdict = mayPass
			return r
		case word == "drop", word == "reject":
			r.verdict = dropped
			return r
		case word == "return":
			r.verdict = returns
			return r
		case starts("jump"):
			r.verdict, r.target = jumps, words[1]
			return r
		case starts(family, "saddr"), starts(family, "daddr"):
			condition, length = addressFit(words[2], pods), 3
		case starts("ct", "state"):
			condition, length = stateFit(words[2]), 3
		case starts("iifname"), starts("oifname"), starts("iif"), starts("oif"):
			// A dot joins this to the next key, for a look-up in a set.
			length = 2
			if words[1] != "." {
				condition = linkFit(words[1])
			}
		case word == otherFamily, word == "icmp", word == "icmpv6", word == "dport" && !slices.Contains(words, "!="):
			condition = never
		}
		r.fit, words = min(r.fit, condition), words[length:]
	}
	return r
}
