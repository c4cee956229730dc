package firewall

import (
	"net/netip"
	"strings"
	"testing"
)

var testPods = netip.MustParsePrefix("100.64.0.0/10")

func TestIptablesRulesThatStopPodTraffic(t *testing.T) {
	const reject = "-A FORWARD -j REJECT --reject-with icmp-host-prohibited"
	const docker = `-A FORWARD -j DOCKER-USER
-A FORWARD -o docker0 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A FORWARD -i docker0 ! -o docker0 -j ACCEPT
-A DOCKER-USER -j RETURN
`
	for name, c := range map[string]struct{ rules, culprit string }{
		"none":                     {"", ""},
		"Red Hat's default":        {reject, reject},
		"Docker":                   {docker, ""},
		"after Docker":             {docker + reject, reject},
		"after narrow accepts":     {"-A FORWARD -m state --state RELATED,ESTABLISHED -j ACCEPT\n-A FORWARD -p tcp -m tcp --dport 80 -j ACCEPT\n-A FORWARD -s 10.8.0.0/24 -j ACCEPT\n-A FORWARD -j LOG\n" + reject, reject},
		"in another chain":         {"-A FORWARD -j mine\n-A mine -m comment --comment \"no -j ACCEPT\" -j DROP", `-A mine -m comment --comment "no -j ACCEPT" -j DROP`},
		"aimed at the pods":        {"-A FORWARD -s 100.64.0.0/10 -j DROP", "-A FORWARD -s 100.64.0.0/10 -j DROP"},
		"with the remedy":          {"-A FORWARD -d 100.64.0.0/10 -j ACCEPT\n" + reject, ""},
		"accepted by link":         {"-A FORWARD -i cni+ -j ACCEPT\n" + reject, ""},
		"accepted but for a link":  {"-A FORWARD ! -i eth0 -j ACCEPT\n" + reject, ""},
		"after the pod network's":  {"-A FORWARD -j FLANNEL-FWD\n" + reject + "\n-A FLANNEL-FWD -s 100.64.0.0/10 -j ACCEPT", ""},
		"spared by a return":       {"-A FORWARD -j mine\n-A mine -i cni0 -j RETURN\n-A mine -j DROP", ""},
		"for some traffic only":    {"-A FORWARD -m conntrack --ctstate INVALID -j DROP\n-A FORWARD -i eth0 -j DROP\n-A FORWARD -f -j DROP\n-A FORWARD ! -s 100.64.0.0/10 -j DROP", ""},
		"for the host's own ports": {"-A INPUT -j DROP", ""},
	} {
		saved := "*nat\n:PREROUTING ACCEPT [0:0]\nCOMMIT\n*filter\n:FORWARD DROP [0:0]\n" + c.rules + "\nCOMMIT\n"
		block, found := iptablesBlock("iptables", saved, testPods, false)
		if found != (c.culprit != "") || (found && !strings.Contains(block.Problem, "`"+c.culprit+"`")) {
			t.Errorf("%s: got %q", name, block.Problem)
		}
	}
	if block, _ := iptablesBlock(
		"iptables-legacy",
		"*filter\n:FORWARD DROP [0:0]\n"+docker+"COMMIT\n",
		testPods,
		true,
	); !strings.Contains(
		block.Problem,
		"drop policy",
	) {
		t.Errorf("the other backend's policy: got %q", block.Problem)
	}
}

func TestNftablesRulesThatStopPodTraffic(t *testing.T) {
	const policy = "the drop policy of the nftables chain inet filter forward"
	for name, c := range map[string]struct{ chain, policy, rules, want string }{
		"Debian's default":      {"inet filter forward", "accept", "", ""},
		"a policy":              {"inet filter forward", "drop", "", policy},
		"after narrow accepts":  {"inet filter forward", "drop", "ct state established,related accept\niifname \"wg0\" counter packets 1 bytes 2 accept\ntcp dport 80 accept", policy},
		"a rule":                {"ip mine fw", "accept", `counter packets 9 bytes 99 reject with icmp host-prohibited comment "accept none"`, "`reject with icmp host-prohibited` in the nftables chain ip mine fw"},
		"in another chain":      {"ip mine fw", "accept", "jump other", "`drop`"},
		"with the remedy":       {"inet filter forward", "drop", "ip daddr 100.64.0.0/10 accept", ""},
		"accepted by a set":     {"inet filter forward", "drop", "ip saddr @trusted accept", ""},
		"accepted by links":     {"inet filter forward", "drop", `iifname { "cni0", "flannel.1" } accept`, ""},
		"a map of verdicts":     {"inet filter forward", "drop", "ct state vmap { invalid : drop, new : accept }", ""},
		"for some traffic only": {"inet filter forward", "accept", "ct state invalid drop\nmeta nfproto ipv6 drop\nip saddr != 100.64.0.0/10 drop", ""},
		"IPv6":                  {"ip6 filter forward", "drop", "", ""},
		"firewalld":             {"inet firewalld filter_FORWARD", "accept", "reject", ""},
		"Docker, by iptables":   {"ip filter FORWARD", "drop", "", ""},
	} {
		i := strings.LastIndex(c.chain, " ")
		ruleset := "table " + c.chain[:i] + " {\n\tchain input {\n\t\ttype filter hook input priority filter; policy drop;\n\t}\n\n\tchain" + c.chain[i:] +
			" {\n\t\ttype filter hook forward priority filter; policy " + c.policy + ";\n\t\t" + c.rules + "\n\t}\n\n\tchain other {\n\t\tdrop\n\t}\n}\n"
		block, found := nftablesBlock(ruleset, testPods, false)
		if found != (c.want != "") || !strings.Contains(block.Problem, c.want) {
			t.Errorf("%s: got %q", name, block.Problem)
		}
	}
}

func TestRulesThatStopIPv6PodTraffic(t *testing.T) {
	pods := netip.MustParsePrefix("fd00:244::/56")
	for rules, stops := range map[string]bool{
		"-A FORWARD -p ipv6-icmp -j ACCEPT": true, "-A FORWARD -s fd00:244::/56 -j ACCEPT": false,
	} {
		if _, found := iptablesBlock("ip6tables", "*filter\n"+rules+"\n-A FORWARD -j DROP\nCOMMIT\n", pods, false); found != stops {
			t.Errorf("%s: found is %t", rules, found)
		}
	}
	for c, remedy := range map[[2]string]string{
		{"inet", "ip saddr 100.64.0.0/10 accept"}:  "nft insert rule inet mine fw ip6 saddr fd00:244::/56 accept",
		{"ip6", "ip6 saddr 2001:db8::1 accept"}:    "nft insert rule ip6 mine fw ip6 daddr fd00:244::/56 accept",
		{"inet", "ip6 daddr fd00:244::/56 accept"}: "",
		{"ip", ""}: "",
	} {
		ruleset := "table " + c[0] + " mine {\n\tchain fw {\n\t\ttype filter hook forward priority 0; policy drop;\n\t\t" + c[1] + "\n\t}\n}\n"
		if block, found := nftablesBlock(ruleset, pods, false); found != (remedy != "") || !strings.Contains(block.Remedy, remedy) {
			t.Errorf("%q: got %q", c, block.Remedy)
		}
	}
}
