//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const (
	tokensFile = "/etc/kubernetes/site/tokens.csv"
	// markingRuntime is a second runtime, which leaves a mark each time that it is called.
	markingRuntime = "#!/bin/sh\necho \"$*\" >>/home/marks\nexec /usr/local/bin/runc \"$@\"\n"
	wrappedPod     = `apiVersion: v1
kind: Pod
metadata: {name: wrapped}
spec:
  runtimeClassName: marking
  terminationGracePeriodSeconds: 0
  containers: [{name: sleep, image: "busybox:lab", command: [/bin/busybox, sleep, "3600"]}]
`
	tokensFlag  = "kubernetes: {apiServer: {extraArgs: {token-auth-file: " + tokensFile + "}}, kubelet: {config: {maxPods: 44}}}"
	mastersFile = "{path: " + tokensFile + ", fromFile: tokens.csv, roles: [master]}"
)

// markedPool declares the worker's pool, with this TOML for its containerd.
func (s *site) markedPool(toml string) string {
	return fmt.Sprintf(`pools:
  - name: marked
    hosts: [%s]
    labels: {accelerator: "yes"}
    taints: ["marked=yes:NoSchedule"]
    kubelet: {config: {maxPods: 55}}
    files: [{path: /opt/site/marking-runc, fromFile: marking-runc, mode: "0755"}]
    containerd: {runtimes: [{name: marking, binary: /opt/site/marking-runc}], config: %q}`, addresses(s.workers), toml)
}

// newPooledSite has yet to be applied. Its master takes pods too, so only the RuntimeClass keeps one from landing there.
func newPooledSite(t *testing.T, name string) editor {
	s := editor{newSite(t, name, 1, 1), map[string]string{}}
	s.write(t, "marking-runc", markingRuntime)
	s.write(t, "tokens.csv", "first-token,ann,1\n")
	s.edit(t, "masters: {schedulable: true, ipList: ["+addresses(s.masters)+"]}", tokensFlag, "files: ["+mastersFile+"]",
		s.markedPool("version = 3\n[plugins.'io.containerd.cri.v1.runtime']\nmax_container_log_line_size = 4321\n"))
	return s
}

func (s *site) wantUser(t *testing.T, token, want string) {
	t.Helper()
	wantOutput(
		t,
		s.masters[0],
		"kubectl --kubeconfig /dev/null --server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt"+
			" --token "+token+" auth whoami -o jsonpath='{.status.userInfo.username}'",
		want,
	)
}

func (s *site) runWrappedPod(t *testing.T) {
	t.Helper()
	eventually(t, "the pod runs", func() error {
		_, err := on(
			t,
			s.masters[0],
			`echo "$1" | kubectl apply -f - && kubectl wait --for condition=Ready --timeout 20s pod/wrapped`,
			wrappedPod,
		)
		return err
	})
}

// TestPools gives a worker a pool with a second runtime, and the API server a file.
func TestPools(t *testing.T) {
	runAs(t, &smallCluster)
	s := newPooledSite(t, "pooled")
	master, worker := s.masters[0], s.workers[0]
	sh(t, worker, "echo the operator >/etc/acme.conf")
	before := s.inventory(t)
	s.change(t, "files: ["+mastersFile+", {path: /etc/acme.conf, content: listed}]")

	stage(t, "the pool has its labels and its kubelet's settings", func(t *testing.T) {
		wantOutput(t, master, `for pool in '!node-restriction.kubernetes.io/pool' node-restriction.kubernetes.io/pool=marked,accelerator=yes; do
  kubectl get nodes -l "$pool" -o jsonpath='{.items[*].metadata.name} {.items[*].status.capacity.pods}{"\n"}'
done`, master.Name+" 44\n"+worker.Name+" 55")
		wantOutput(t, worker, `stat -c %a /etc/acme.conf; cat /etc/acme.conf; echo; ls `+tokensFile+` 2>/dev/null || true
containerd config dump 2>/dev/null | grep -o 'max_container_log_line_size.*'`, "600\nlisted\nmax_container_log_line_size = 4321")
		s.expect(t, 0, []string{"status"}, "node/marked")
	})
	stage(t, "a pod runs under the pool's runtime", func(t *testing.T) {
		s.runWrappedPod(t)
		id := sh(t, master, "kubectl get pod wrapped -o jsonpath='{.status.containerStatuses[0].containerID}'")
		sh(t, worker, `grep -q " create .*$1" /home/marks`, strings.TrimPrefix(id, "containerd://"))
	})
	stage(t, "a flag's file must be there", func(t *testing.T) {
		s.edit(t, "kubernetes: {kubelet: {extraArgs: {tls-cert-file: /srv/missing.crt}}}")
		s.expect(t, 2, []string{"plan"}, "flag tls-cert-file names /srv/missing.crt, which will not be there")
		s.edit(t, tokensFlag)
	})
	stage(t, "a changed file restarts the API server, and an unlisted one goes", func(t *testing.T) {
		s.wantUser(t, "first-token", "ann")
		s.write(t, "tokens.csv", "second-token,bob,2\n")
		s.edit(t, "files: ["+mastersFile+"]")
		s.expect(t, 0, []string{"plan"}, "write "+tokensFile+", remove /etc/acme.conf, restart kube-apiserver\n")
		s.seed(t, apply...)
		s.wantUser(t, "second-token", "bob")
		sh(t, master, "test ! -e /etc/acme.conf")
		wantOutput(t, worker, "cat /etc/acme.conf", "the operator")
	})
	stage(t, "delete leaves none, and no content was printed", func(t *testing.T) {
		s.seed(t, "get")
		s.seed(t, "events")
		s.seed(t, "delete", "--yes")
		s.wantInventory(t, before)
		if printed := s.printed.String(); strings.Contains(printed, "-token,") {
			t.Errorf("the seed printed a file's content:\n%s", printed)
		}
	})
}

func TestProviderContainerSizesAPool(t *testing.T) {
	file := parseSpec(t, "prov-pool", `
  provider: CONTAINER
  masters: {count: 1, cpu: 1, memory: 1}
  pools: [{name: big, count: 1, cpu: 0.5, memory: 2, labels: {disk: ssd}}]`)
	provider, _, _ := containerProvider(t, file)
	node := wantEnsured(t, provider, file, "prov-pool-master-1", "prov-pool-big-node-1")[1]
	wantLimits(t, node, 0.5, 2)
	if node.Pool != "big" || node.Labels["disk"] != "ssd" {
		t.Errorf("the host is not the pool's: %+v", node)
	}
	file.Pools = nil
	check(t, provider.Prune(t.Context(), file, []string{node.Name}))
	wantEnsured(t, provider, file, "prov-pool-master-1")
}
