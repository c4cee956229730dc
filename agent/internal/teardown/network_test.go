package teardown

import "testing"

const othersRules = `*mangle
:PREROUTING ACCEPT [0:0]
:MY-KUBE-RULES - [0:0]
-A PREROUTING -j MY-KUBE-RULES
COMMIT
`

func TestUndoRulesRemovesOurChainsAndTheJumpsToThem(t *testing.T) {
	const saved = `# a comment
*filter
:INPUT DROP [12:3400]
:FORWARD ACCEPT [0:0]
:DOCKER-USER - [0:0]
:FLANNEL-FWD - [0:0]
:KUBE-FIREWALL - [0:0]
-A INPUT -j KUBE-FIREWALL
-A INPUT -p tcp -m comment --comment "keep before -j KUBE-FIREWALL" -j ACCEPT
-A FORWARD -j DOCKER-USER
-A DOCKER-USER -m comment --comment "two  spaces" -g FLANNEL-FWD
-A KUBE-FIREWALL -j DROP
COMMIT

` + othersRules + `*nat
:PREROUTING ACCEPT [0:0]
:CNI-0a1b2c - [0:0]
:CNI-DN-0a1b2c - [0:0]
:CNI-HOSTPORT-DNAT - [0:0]
-A PREROUTING -m addrtype --dst-type LOCAL -j CNI-HOSTPORT-DNAT
-A PREROUTING -j CNI-0a1b2c
-A CNI-HOSTPORT-DNAT -p tcp -j CNI-DN-0a1b2c
COMMIT
`
	// A chain can be dropped only when it is empty and nothing jumps to it.
	const want = `*filter
-D INPUT -j KUBE-FIREWALL
-D DOCKER-USER -m comment --comment "two  spaces" -g FLANNEL-FWD
-F FLANNEL-FWD
-F KUBE-FIREWALL
-X FLANNEL-FWD
-X KUBE-FIREWALL
COMMIT
*nat
-D PREROUTING -m addrtype --dst-type LOCAL -j CNI-HOSTPORT-DNAT
-F CNI-DN-0a1b2c
-F CNI-HOSTPORT-DNAT
-X CNI-DN-0a1b2c
-X CNI-HOSTPORT-DNAT
COMMIT
`
	if got := undoRules(saved, ourChain); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestUndoRulesLeavesOtherTablesAlone(t *testing.T) {
	for _, saved := range []string{"", "\n", othersRules, "*filter\n:KUBE-FIREWALL - [0:0]\n-A INP"} {
		if got := undoRules(saved, ourChain); got != "" {
			t.Errorf("%q gives %q", saved, got)
		}
	}
}

func TestKubeProxysChainsAreToldFromThoseThatStay(t *testing.T) {
	for chain, goes := range map[string]bool{
		"KUBE-SERVICES": true, "KUBE-SVC-NPX46M4PTMTKRN6Y": true, "KUBE-PROXY-CANARY": true, "KUBE-IPVS-OUT-FILTER": true,
		"KUBE-FIREWALL": false, "KUBE-KUBELET-CANARY": false, "KUBE-IPTABLES-HINT": false, "KUBE-ROUTER-FORWARD": false,
		"KUBE-POD-FW-1": false, "CNI-HOSTPORT-DNAT": false, "CILIUM_FORWARD": false,
	} {
		if undo := undoRules("*nat\n:"+chain+" - [0:0]\nCOMMIT\n", proxyChain); (undo != "") != goes {
			t.Errorf("%s: got %q", chain, undo)
		}
	}
}
