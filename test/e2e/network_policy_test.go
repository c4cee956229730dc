//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

func policyManifest(name, spec string) string {
	return "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

// shopPolicies shut the namespace, but for DNS and for the way from clients to the server.
var shopPolicies = policyManifest("shut", `podSelector: {}, policyTypes: [Ingress, Egress],
  egress: [{to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}], ports: [{port: 53, protocol: UDP}]}]`) +
	policyManifest("server", `podSelector: {matchLabels: {app: server}},
  ingress: [{from: [{podSelector: {matchLabels: {role: client}}}], ports: [{port: 80}]}]`) +
	policyManifest("clients", `podSelector: {matchLabels: {role: client}}, policyTypes: [Egress],
  egress: [{to: [{podSelector: {matchLabels: {app: server}}}]}]`)

// jobManifest is a pod whose first act is to call an address, once. It prints on one stream, as a log keeps no order between two.
const jobManifest = `
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {role: %s}}
spec:
  nodeName: %s
  restartPolicy: Never
  containers: [{name: job, image: "busybox:lab", command: [sh, -c, "exec 2>&1; timeout %d wget -qO- http://%s || echo shut"]}]
`

// wantShut waits until a pod's call goes unanswered. The caller knows that the server is up.
func wantShut(t *testing.T, master *lab.Host, from, to string) {
	t.Helper()
	holds(t, master, `test "$(kubectl exec "$1" -- sh -c "timeout 2 wget -qO- http://$2 || echo shut" 2>/dev/null)" = shut`, from, to)
}

// TestNetworkPolicy has a server on the worker, a client on the master, and a neighbour beside the server.
func TestNetworkPolicy(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "policy", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	t.Cleanup(func() { s.explainPolicies(t) })
	const cache, tables = "dns: {nodeLocal: {ipAddress: 169.254.20.10}}", "nft list tables | grep sealer-policy || true"
	s.declare(t, cache)
	s.seed(t, apply...)
	var server string
	kubectlApply := func(t *testing.T, manifest string) { sh(t, master, `echo "$1" | kubectl apply -f -`, manifest) }
	wantEnforced := func(t *testing.T) {
		t.Helper()
		wantPodReaches(t, master, "client", "server")
		wantShut(t, master, "neighbour", server)
	}

	stage(t, "with no policy there is no rule", func(t *testing.T) {
		startWeb(t, master, "server", worker.Name)
		startWeb(t, master, "neighbour", worker.Name)
		startWeb(t, master, "client", master.Name)
		server = sh(t, master, "kubectl label pod client role=client >/dev/null; kubectl get service server -o 'jsonpath={.spec.clusterIP}'")
		wantPodReaches(t, master, "neighbour", "server")
		wantOutput(t, worker, tables, "")
	})
	stage(t, "policies hold across hosts and on one, and spare DNS and the pod probe", func(t *testing.T) {
		kubectlApply(t, shopPolicies)
		wantShut(t, master, "neighbour", server)
		wantPodReaches(t, master, "client", "server")
		sh(t, worker, `nft 'table ip seen { chain answers { type filter hook forward priority 10; udp sport 7449 counter; }; }'`)
		holds(t, worker, `nft list table ip seen | grep 'packets [1-9]'`)
	})
	stage(t, "a new pod has its rules before its first call", func(t *testing.T) {
		// No policy guards CoreDNS, so only the pod's own rules can stop the second.
		dns := sh(t, master, "kubectl -n kube-system get service kube-dns -o 'jsonpath={.spec.clusterIP}'")
		kubectlApply(t, fmt.Sprintf(jobManifest, "allowed", "client", master.Name, 60, server)+"---"+
			fmt.Sprintf(jobManifest, "denied", "other", worker.Name, 2, dns+":9153/metrics"))
		sh(t, master, "kubectl wait --for 'jsonpath={.status.phase}=Succeeded' --timeout 3m pod/allowed pod/denied")
		wantOutput(t, master, "kubectl logs allowed; kubectl logs denied | tail -n 1", "server\nshut")
		t.Log(sh(t, master, "kubectl get pod allowed -o 'jsonpath={.status.conditions}'"))
	})
	stage(t, "with every agent stopped they change, and outlive a flush and a boot with no API", func(t *testing.T) {
		for _, h := range s.hosts() {
			sh(t, h, "systemctl disable --now sealer-agent 2>&1")
		}
		sh(t, master, "kubectl label pod neighbour role=client")
		wantPodReaches(t, master, "neighbour", "server")
		sh(t, master, "kubectl label pod neighbour role-")
		wantShut(t, master, "neighbour", server)
		sh(t, worker, "nft flush ruleset")
		holds(t, worker, "nft list table inet sealer-policy | grep default/server")
		check(t, master.PowerOff(t.Context()))
		check(t, worker.PowerOff(t.Context()))
		check(t, worker.PowerOn(t.Context()))
		holds(t, worker, "systemctl is-active sealer-node")
		sh(t, worker, "nft list chain inet sealer-policy to-pods | grep drop")
		check(t, master.PowerOn(t.Context()))
		wantEnforced(t)
		for _, h := range s.hosts() {
			sh(t, h, "systemctl enable --now sealer-agent 2>&1")
		}
		s.awaitReady(t)
	})
	stage(t, "a host that cannot follow the policies is not ready", func(t *testing.T) {
		const regroup = `kubectl patch clusterrolebinding "$1" --type json \
-p '[{"op": "replace", "path": "/subjects/0/name", "value": "'"$2"'"}]'`
		sh(t, master, `kubectl annotate clusterrolebinding "$1" "$2"`, plan.NetworkPolicyRole, keepEdits)
		sh(t, master, regroup, plan.NetworkPolicyRole, "nobody")
		sh(t, worker, "systemctl restart sealer-node")
		eventually(t, "the status says so", func() error {
			status := s.status(t)
			if status.Ready || !slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool {
				return strings.Contains(h.Error, "it needs the ClusterRole")
			}) {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		wantEnforced(t)
		sh(t, master, regroup, plan.NetworkPolicyRole, plan.PodNetworkGroup)
		s.awaitReady(t)
	})
	stage(t, "turning it off needs --prune, and leaves no rule and no right", func(t *testing.T) {
		s.declare(t, cache, "network: {policy: false}")
		s.expect(t, 2, apply, "turn network.policy off", "--prune")
		s.seed(t, prune...)
		for _, h := range s.hosts() {
			holds(t, h, `test -z "$(`+tables+`)"`)
		}
		wantPodReaches(t, master, "neighbour", "server")
		wantOutput(t, master, "kubectl get clusterrole,clusterrolebinding "+plan.NetworkPolicyRole+" --ignore-not-found", "")
		s.wantGetToChangeNothing(t)
	})
	stage(t, "turning it on names the policies, and asks", func(t *testing.T) {
		s.declare(t, cache)
		s.expect(t, 0, []string{"plan"}, "the NetworkPolicy default/shut takes effect", "No host's services are restarted.")
		s.expect(t, 2, apply, "default/clients, default/server, default/shut", "needs --yes")
		s.seed(t, append(slices.Clone(apply), "--yes")...)
		sh(t, worker, "nft list table inet sealer-policy | grep default/server")
		wantEnforced(t)
	})
	stage(t, "delete leaves no rule", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		for _, h := range s.hosts() {
			wantOutput(t, h, tables+"; ls /run /var/lib | grep -E 'policy|cni|sealer-node' || true", "")
		}
	})
}

func (s *site) explainPolicies(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, h := range s.hosts() {
		const script = "journalctl -u sealer-node --no-pager | grep network-policy | tail -n 30; nft list table inet sealer-policy"
		output, err := h.Exec(context.Background(), nil, "sh", "-c", script)
		t.Logf("%s: %v\n%s", h.Name, err, output)
	}
}
