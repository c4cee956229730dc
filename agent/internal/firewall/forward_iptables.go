package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

var ruleComment = regexp.MustCompile(`( -m comment --| )comment ("(\\.|[^"\\])*"|\S+)`)

// iptablesBlock reads the output of iptables-save.
func iptablesBlock(tool, saved string, pods netip.Prefix, policyCounts bool) (Block, bool) {
	_, filter, _ := strings.Cut(saved, "*filter\n")
	filter, _, _ = strings.Cut(filter, "\nCOMMIT")
	chains := map[string][]filterRule{}
	for line := range strings.Lines(filter) {
		if words := strings.Fields(ruleComment.ReplaceAllString(line, "")); len(words) > 2 && words[0] == "-A" {
			r := iptablesRule(words[2:], pods)
			r.text = strings.TrimSpace(line)
			chains[words[1]] = append(chains[words[1]], r)
		}
	}
	accept := fmt.Sprintf("`%[1]s -I FORWARD -s %[2]s -j ACCEPT && %[1]s -I FORWARD -d %[2]s -j ACCEPT`", tool, pods)
	return blockIn(chains, "FORWARD", "the FORWARD chain of "+tool, policyCounts && strings.Contains(filter, ":FORWARD DROP"), accept)
}

func iptablesRule(words []string, pods netip.Prefix) filterRule {
	r := filterRule{fit: always}
	for i := 0; i+1 < len(words); i++ {
		value, condition := words[i+1], maybe
		switch words[i] {
		case "-j":
			r.verdict, r.target = iptablesVerdict(value), value
			return r
		case "-g":
			r.verdict = mayPass
			return r
		case "-m", "!":
			continue
		case "-s", "-d":
			condition = addressFit(value, pods)
		case "-i", "-o":
			condition = linkFit(value)
		case "--state", "--ctstate":
			condition = stateFit(value)
		case "--dport", "--dports", "--sport", "--sports":
			condition = never // pods use any port
		case "-p":
			if value == "icmp" || value == "ipv6-icmp" {
				condition = never
			}
		}
		if i > 0 && words[i-1] == "!" {
			condition = condition.not()
		}
		r.fit = min(r.fit, condition)
		if !strings.HasPrefix(value, "-") && value != "!" {
			i++
		}
	}
	return r
}

// iptablesVerdict takes a target such as LOG for a chain with no rules.
func iptablesVerdict(target string) verdict {
	switch target {
	case "ACCEPT", "QUEUE", "NFQUEUE":
		return mayPass
	case "DROP", "REJECT":
		return dropped
	case "RETURN":
		return returns
	}
	return jumps
}
