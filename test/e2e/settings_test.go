//go:build e2e && chaos

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/test/lab"
)

const componentSettings = `kubernetes:
    apiServer:
      extraArgs: {max-requests-inflight: 333}
      extraEnv: ["GREETING=it's $5; \"really\""]
      extraVolumes: [/home:/mnt/home:ro]
      auditLog: true
    controllerManager: {extraArgs: {concurrent-gc-syncs: 21}}
    scheduler: {extraArgs: {v: 1}}
    etcd: {extraArgs: {quota-backend-bytes: 3000000000}}
    kubelet: {extraArgs: {max-pods: 77}}
    kubeProxy: {extraArgs: {iptables-sync-period: 41s}}`

// TestSettings edits the Clusterfile of a running cluster.
func TestSettings(t *testing.T) {
	s := editor{newSite(t, "tuned", 3, 1), map[string]string{}}
	s.change(t, "backup: {interval: 1m, retention: 2}", "kubernetes: {apiServer: {encryptSecrets: false}}")
	master := s.masters[0]
	sh(t, master, "kubectl create secret generic early --from-literal=word=from-before")

	stage(t, "only what changed restarts", func(t *testing.T) {
		s.edit(t, "kubernetes: {scheduler: {extraArgs: {v: 1}}, apiServer: {encryptSecrets: false}}")
		s.expect(t, 0, []string{"plan"}, "restart kube-scheduler", "one at a time")
		s.wantRestarts(t, map[string]int{"kube-scheduler": 3}, func() { s.seed(t, apply...) })
	})
	stage(t, "a setting that breaks the first master halts the rollout", func(t *testing.T) {
		s.edit(t, "kubernetes: {scheduler: {extraArgs: {v: 1}}, apiServer: {encryptSecrets: false, extraArgs: {request-timeout: soon}}}")
		gone := s.restarted(t, func() { s.expect(t, 1, apply, "invalid duration", "it is back on its old settings") })
		// That master's kubelet may be restarted, to end its back-off. The other two use its API server, and exit if they lose a lease by that.
		follows := func(program string) bool {
			return slices.Contains([]string{"kubelet", "kube-scheduler", "kube-controller"}, program)
		}
		if len(gone) != 1 {
			t.Fatalf("restarted %v", gone)
		}
		for h, programs := range gone {
			t.Log(h.Name, "lost", programs)
			if !slices.Equal(slices.DeleteFunc(programs, follows), []string{"kube-apiserver"}) {
				t.FailNow()
			}
		}
		startWeb(t, master, "meanwhile", s.workers[0].Name)
		sh(t, master, "kubectl delete pod meanwhile")
	})
	stage(t, "the corrected file mends it, and every component takes its settings", func(t *testing.T) {
		s.change(t, componentSettings)
		for _, h := range s.masters {
			wantOutput(
				t,
				h,
				`ps -eo args | grep -oE '[-]-(max-requests-inflight|concurrent-gc-syncs|quota-backend-bytes|max-pods|iptables-sync-period)=\w+' | sort | cut -d= -f2 | xargs
api=/proc/$(pgrep -x kube-apiserver); tr '\0' '\n' <$api/environ | grep GREETING; grep -c ' /mnt/home .* ro,' $api/mounts
grep -q '"verb":"get"' /var/log/kube-audit/audit-log.json`,
				"21 41s 77 333 3000000000\nGREETING=it's $5; \"really\"\n1",
			)
		}
		wantOutput(
			t,
			master,
			`grep -ao 'secrets/default/early.*k8s:enc:' /var/lib/etcd/member/snap/db | wc -l | sed 's/^[1-9].*/stored encrypted/'
kubectl get secret early -o jsonpath='{.data.word}' | base64 -d`,
			"stored encrypted\nfrom-before",
		)
	})
	stage(t, "the network and DNS change", s.changesNetwork)
	stage(t, "pods pull from private registries, mirrors and through a proxy", s.pullsFromRegistries)
	stage(t, "certificates are listed and renewed", s.renewsCertificates)
	stage(t, "a limited kubeconfig can do what RBAC grants", func(t *testing.T) {
		config := s.seed(t, "kubeconfig", "--user", "ann", "--group", "readers", "--ttl", "1h").stdout
		got := sh(t, master, `echo "$1" >/home/ann; kubectl create clusterrolebinding readers --clusterrole view --group readers >/dev/null
for verb in list delete; do kubectl --kubeconfig /home/ann auth can-i $verb pods || true; done`, config)
		if got != "yes\nno" {
			t.Fatalf("may list, and may delete: %q", got)
		}
	})
	stage(t, "masters keep their newest scheduled backups", func(t *testing.T) {
		for _, h := range s.masters {
			holds(
				t,
				h,
				`test "$(ls /var/lib/sealer/backups/*_scheduled_*.backup | wc -l)" = 2 && test -z "$(find /var/lib/sealer/backups -type f -mmin +3)"`,
			)
		}
	})
	stage(t, "the leader and the worker change places, with autoRepair off", func(t *testing.T) {
		leader, worker := s.leader(t), s.workers[0]
		s.masters, s.workers = append(except(s.masters, leader), worker), []*lab.Host{leader}
		s.edit(t, "management: {autoRepair: false}")
		s.expect(t, 2, apply, "add --prune")
		s.seed(t, prune...)
		wantReadyNodes(t, s.client(t, ""), 4)
		wantOneEtcd(t, s.masters)
		if events := s.seed(t, "events").stdout; strings.Contains(events, "management.autoRepair is false") {
			t.Errorf("a part of the change was withheld:\n%s", events)
		}
		wantOutput(
			t,
			leader,
			`ls /etc/kubernetes/pki /etc/kubernetes/manifests /var/lib/etcd | grep -v : | xargs; ls -d /var/lib/sealer/raft* /var/lib/sealer/backups 2>/dev/null || true`,
			"ca.crt",
		)
		wantOutput(
			t,
			worker,
			"kubectl get nodes -l '!node-role.kubernetes.io/control-plane' -o jsonpath='{.items[*].metadata.name}{.items[*]"+taints+"}'",
			leader.Name,
		)
	})
	stage(t, "a newer seed of the same format upgrades the agents only when asked", func(t *testing.T) {
		s.program = buildNewerSeed(t)
		s.wantRestarts(t, nil, func() { s.expect(t, 0, apply, "unchanged") })
		s.expect(t, 0, []string{"plan", "--upgrade-agents"}, "replace the agent with that of")
		for h, programs := range s.restarted(t, func() { s.seed(t, upgradeAgents...) }) {
			if !slices.Equal(slices.Compact(programs), []string{"sealer-agent"}) {
				t.Errorf("%s lost %v", h.Name, programs)
			}
		}
		for _, h := range s.hosts() {
			wantOutput(t, h, `for pid in $(pgrep -x sealer-agent); do /proc/$pid/exe version; done | grep -vc newer || true`, "0")
		}
	})
}

func (s *site) renewsCertificates(t *testing.T) {
	expiries := func(flags ...string) map[string]time.Time {
		var certs []struct {
			Host, Name string
			Expires    time.Time
		}
		check(t, json.Unmarshal([]byte(s.seed(t, append([]string{"certs", "-o", "json"}, flags...)...).stdout), &certs))
		all := map[string]time.Time{}
		for _, c := range certs {
			all[c.Host+" "+c.Name] = c.Expires
		}
		return all
	}
	before, after := expiries(), expiries("--renew")
	if len(before) < 16*len(s.masters) {
		t.Fatalf("listed only %v", before)
	}
	for name, expires := range before {
		if authority := strings.HasSuffix(name, "ca.crt"); after[name].After(expires) == authority {
			t.Errorf("%s ended at %s, and now ends at %s", name, expires, after[name])
		}
	}
	s.awaitReady(t)
}

// buildNewerSeed builds this checkout again, with agents of another version inside.
func buildNewerSeed(t *testing.T) string {
	dir := t.TempDir()
	root, err := filepath.Abs("../..")
	check(t, err)
	overlay := fmt.Sprintf(
		`{"Replace": {%q: %q}}`,
		root+"/cmd/sealer-seed/internal/agents/binaries/sealer-agent-linux-amd64.gz",
		dir+"/agent.gz",
	)
	check(t, os.WriteFile(dir+"/overlay.json", []byte(overlay), 0o600))
	build := exec.CommandContext(
		t.Context(),
		"sh",
		"-ec",
		`go build -tags grpcnotrace -ldflags "-s -w -X $(go list -m)/packaging/release.version=newer" -o "$1/agent" ./cmd/sealer-agent
gzip -1 "$1/agent"; go build -tags embedagents -ldflags '-s -w' -overlay "$1/overlay.json" -o "$1/seed" ./cmd/sealer-seed`,
		"sh",
		dir,
	)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir + "/seed"
}
