//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

// noDefaultToken changes an object that Kubernetes makes, as Rancher's hardening guide does.
const noDefaultToken = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}"

func TestConvertedRKEFileInstalls(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "rke", 1, 0)
	host, key := s.masters[0], filepath.Join(s.dir, "rke_key")
	local(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	sh(
		t,
		host,
		`install -d -o "$1" "/home/$1/.ssh"; echo "$2" >"/home/$1/.ssh/authorized_keys"; echo "$1 ALL=NOPASSWD: ALL" >/etc/sudoers.d/rke`,
		lab.User,
		local(t, "cat", key+".pub"),
	)
	s.write(t, "cluster.yml", fmt.Sprintf(`cluster_name: rke
kubernetes_version: %s-rancher1-1
ssh_key_path: rke_key
nodes:
- {address: %s, user: %s, role: [controlplane, etcd, worker], hostname_override: all-in-one, labels: {tier: one}}
services:
  etcd: {uid: 52034, gid: 52034}
  kube-api:
    service_node_port_range: 31000-31999
    event_rate_limit: {enabled: true}
    audit_log: {enabled: true, configuration: {policy: {apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, verbs: [create]}]}}}
    admission_configuration:
      plugins: [{name: PodSecurity, configuration: {defaults: {enforce: restricted}, exemptions: {namespaces: [default]}}}]
  kubelet: {cluster_domain: rke.test, generate_serving_certificate: true, extra_args: {max-pods: 55}}
network: {plugin: canal}
monitoring: {provider: none}
ingress: {provider: none}
addons: |
%s
`, kubernetes, host.IP, lab.User, strings.ReplaceAll(webAppOf("web", "busybox:lab", "moved")+noDefaultToken, "\n", "\n  ")))
	s.write(t, "Clusterfile", s.seed(t, "convert").stdout)
	s.seed(t, apply...)
	wantAnswer(t, host, "web", "moved")
	wantEtcdUser(t, host, "etcd")
	holds(t, host, "kubectl -n kube-public run wild --image busybox:lab --dry-run=server 2>&1 | grep 'violates PodSecurity'")
	wantOutput(
		t,
		host,
		"kubectl get node all-in-one -o 'jsonpath={.metadata.labels.tier} {.status.capacity.pods} {.spec.podCIDR}'",
		"one 55 10.42.0.0/24",
	)
	sh(
		t,
		host,
		"test -s /var/log/kube-audit/audit-log.json; grep -q 31000-31999 /etc/kubernetes/manifests/kube-apiserver.yaml; grep -q rke.test /var/lib/kubelet/config.yaml",
	)
}
