package plan

import (
	"path"
	"slices"
	"strings"
)

// ownPaths are patterns for what the installer, its programs or the kernel write on a host. Each covers all below it.
var ownPaths = strings.Fields(`
	/dev /proc /run /sys /var/run
	/etc/hosts /etc/cni/net.d/10-sealer.conflist /etc/containerd/certs.d /etc/containerd/config.toml
	/etc/modules-load.d/sealer.conf /etc/sysctl.d/99-zz-sealer.conf /etc/sysctl.d/99-zz-sealer-ipv6.conf

	/etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf /etc/kubernetes/kubelet.conf
	/etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf
	/etc/kubernetes/audit-policy.yaml /etc/kubernetes/pod-security-baseline.yaml /etc/kubernetes/pod-security-restricted.yaml
	/etc/kubernetes/admission-cis-*.yaml /etc/kubernetes/etcd-user
	/etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/manifests/kube-apiserver.yaml
	/etc/kubernetes/manifests/kube-controller-manager.yaml /etc/kubernetes/manifests/kube-scheduler.yaml

	/etc/kubernetes/pki/ca.* /etc/kubernetes/pki/sa.* /etc/kubernetes/pki/secrets-??crypt.key /etc/kubernetes/pki/apiserver.*
	/etc/kubernetes/pki/apiserver-etcd-client.* /etc/kubernetes/pki/apiserver-kubelet-client.*
	/etc/kubernetes/pki/front-proxy-ca.* /etc/kubernetes/pki/front-proxy-client.*
	/etc/kubernetes/pki/etcd/ca.* /etc/kubernetes/pki/etcd/server.* /etc/kubernetes/pki/etcd/peer.*
	/etc/kubernetes/pki/etcd/healthcheck-client.* /etc/kubernetes/pki/sealer-*

	/etc/systemd/system/containerd.service /etc/systemd/system/kubelet.service /etc/systemd/system/sealer-*.service
	/etc/systemd/system/*.service.d/10-sealer-mounts.conf /etc/systemd/system/multi-user.target.wants
	/etc/systemd/logind.conf.d/zz-sealer.conf

	/usr/local/bin/containerd /usr/local/bin/containerd-shim-runc-v2 /usr/local/bin/ctr /usr/local/bin/runc
	/usr/local/bin/kubeadm /usr/local/bin/kubectl /usr/local/bin/kubelet /usr/local/bin/sealer-agent
	/usr/local/lib/sealer /usr/local/sbin/ip*tables* /opt/cni /opt/containerd

	/var/lib/cni /var/lib/kubelet /var/lib/sealer /var/log/containers /var/log/kube-audit /var/log/pods
`)

// Reserves reports whether a clean, absolute path is the installer's or the kernel's, or is a directory on the way to one that is.
func (r DataRoot) Reserves(name string) bool {
	// The kubelet only reads these.
	if strings.HasPrefix(name, r.Kubelet()+"/seccomp/") || name == r.Kubelet()+"/config.json" {
		return false
	}
	parts := strings.Split(name, "/")
	data := []string{r.Etcd(), r.Kubelet(), r.Containerd(), path.Dir(r.Store())}
	return slices.ContainsFunc(slices.Concat(ownPaths, data), func(own string) bool {
		patterns := strings.Split(own, "/")
		depth := min(len(parts), len(patterns))
		matches, _ := path.Match(strings.Join(patterns[:depth], "/"), strings.Join(parts[:depth], "/")) // the patterns are valid
		return matches
	})
}
