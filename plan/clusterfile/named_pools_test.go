package clusterfile_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const threeNodes = "nodes: {ipList: [192.0.2.21, 192.0.2.22, 192.0.2.30]}"

var layered = with(threeNodes,
	"kubernetes: {kubelet: {config: {maxPods: 110, systemReserved: {cpu: 1, memory: 1Gi}}, extraArgs: {v: 1, node-status-max-images: 5}}}",
	`files: [{path: /etc/a, content: "{{ .X }}\r\n"}, {path: /etc/b, fromFile: b.bin, mode: 0644, roles: [master]}]`,
	"pools:",
	"- name: gpu",
	"  hosts: [192.0.2.20-192.0.2.29]",
	"  labels: {a: pool, b: pool}",
	"  taints: ['gpu=yes:NoSchedule', 'other:NoExecute']",
	"  kubelet: {config: {maxPods: 55, systemReserved: {memory: 2Gi}}, extraArgs: {v: 2}}",
	`  files: [{path: /etc/a, content: ""}]`,
	`  containerd: {runtimes: [{name: crun, binary: /usr/bin/crun}], config: "[debug]\nlevel = 'warn'\n"}`,
	"hostOverrides: [{address: 192.0.2.22, labels: {b: own}, taints: ['gpu=no:NoSchedule'], kubelet: {config: {maxPods: 7}}}]",
)

func entryOf(h clusterfile.Host) plan.Host {
	ip, _ := netip.ParseAddr(h.Address)
	return plan.Host{Address: h.Address, IP: ip, Role: h.Role, Pool: h.Pool, Labels: h.Labels, Taints: h.Taints, Kubelet: h.Kubelet}
}

func TestTheClusterThenThePoolThenTheOverride(t *testing.T) {
	f := parse(t, layered)
	const reserved = `"systemReserved":{"cpu":"1","memory":`
	for i, want := range []string{
		` map[] [] 1 {"maxPods":110,` + reserved + `"1Gi"}} /etc/a:600:"{{ .X }}\r\n" /etc/b:644:""`,
		`gpu map[a:pool b:pool] [gpu=yes:NoSchedule other:NoExecute] 2 {"maxPods":55,` + reserved + `"2Gi"}} /etc/a:600:""`,
		`gpu map[a:pool b:own] [other:NoExecute gpu=no:NoSchedule] 2 {"maxPods":7,` + reserved + `"2Gi"}} /etc/a:600:""`,
		` map[] [] 1 {"maxPods":110,` + reserved + `"1Gi"}} /etc/a:600:"{{ .X }}\r\n"`,
	} {
		h := entryOf(f.Hosts[i])
		k := f.KubernetesOn(h)
		config, _ := json.Marshal(k.Kubeadm.Kubelet)
		got := fmt.Sprintf("%s %v %v %s %s", h.Pool, h.Labels, h.Taints, k.Kubelet.Args["v"], config)
		for _, file := range f.FilesOf(h) {
			got += fmt.Sprintf(" %s:%o:%q", file.Path, uint32(file.Mode), file.Content)
		}
		equal(t, h.Address, got, want)
		equal(t, "the cluster's other flag", k.Kubelet.Args["node-status-max-images"], "5")
	}
	equal(t, "warnings", f.Warnings, nil)
}

func TestMistakesInPoolsAndFiles(t *testing.T) {
	pool := func(fields string) string { return "pools: [{name: a, hosts: [192.0.2.21], " + fields + "}]" }
	toml := func(text string) string { return pool(fmt.Sprintf("containerd: {config: %q}", text)) }
	file := func(fields string) string { return "files: [{" + fields + "}]" }
	const config, containerd = "spec.pools[0].kubelet.config.", "spec.pools[0].containerd."
	for _, c := range [][2]string{
		{"pools: [{name: a, hosts: [192.0.2.21]}, {name: b, hosts: [192.0.2.1-192.0.2.21]}]", "spec.pools[1].hosts[0]: names a host of the pool a"},
		{"pools: [{name: a, hosts: [192.0.2.21]}, {name: a, hosts: [192.0.2.22]}]", "spec.pools[1].name: is the name of an earlier pool"},
		{"pools: [{name: a, hosts: [192.0.2.40-192.0.2.50]}]", "spec.pools[0].hosts[0]: matches no host"},
		{"pools: [{name: a, hosts: [10.0.0.1-11.0.0.1]}]", "spec.pools[0].hosts[0]: is not valid"},
		{"pools: [{name: GPU, hosts: [192.0.2.21]}]", "spec.pools[0].name: is not valid"},
		{"pools: [{name: a, count: 2}]", "spec.pools[0].count: applies only to a provider"},
		{pool("kubelet: {config: {maxPod: 5}}"), config + "maxPod: is not a known field; did you mean maxPods?"},
		{pool("kubelet: {config: {logging: {nonsense: 5}}}"), config + "logging.nonsense: is not a known field"},
		{pool("kubelet: {config: {maxPods: many}}"), config + "maxPods: is not valid"},
		{pool("kubelet: {config: {cgroupdriver: cgroupfs}}"), config + "cgroupdriver: is set by the installer"},
		{pool("kubelet: {config: {authentication: {x509: {clientCAFile: /a}}}}"), config + "authentication.x509.clientCAFile: is set by"},
		{pool("kubelet: {config: {serverTLSBootstrap: true}}"), config + "serverTLSBootstrap: leaves each kubelet"},
		{pool("kubelet: {extraArgs: {root-dir: /a}}"), "spec.pools[0].kubelet.extraArgs.root-dir: is set by the installer"},
		{pool("kubelet: {config: {maxPods: 5}}") + "\n  kubernetes: {kubelet: {extraArgs: {max-pods: 9}}}", config + "maxPods: has no effect"},
		{"kubernetes: {kubelet: {config: {clusterDNS: [192.0.2.53]}}}", "spec.kubernetes.kubelet.config.clusterDNS: is set by the installer"},
		{pool("containerd: {runtimes: [{name: runc, binary: /a}]}"), containerd + "runtimes[0].name: is the name of the installer's"},
		{pool("containerd: {runtimes: [{name: a, binary: crun}]}"), containerd + "runtimes[0].binary: is not valid"},
		{pool("containerd: {runtimes: [{name: a, binary: /a}]}, " + file("path: /a, content: x")), containerd + "runtimes[0].binary: is a listed"},
		{toml("\npassword = hunter2"), containerd + "config: is not valid TOML in its line 2;"},
		{toml("imports = ['/a']"), containerd + "config: sets imports"},
		{toml("plugins = 1"), containerd + "config: sets plugins."},
		{toml("version = 1"), containerd + "config: has a version other"},
		{toml("[plugins.cri]"), containerd + "config: names a plugin in short"},
		{toml("[plugins.'io.containerd.cri.v1.runtime'.cni]\nconf_dir = '/a'"), containerd + "config: sets plugins.io.containerd.grpc.v1.cri.cni"},
		{toml("[plugins.'io.containerd.cri.v1.images'.registry.configs.a.auth]\npassword = 'x'"), containerd + "config: sets plugins."},
		{toml("[plugins.'io.containerd.grpc.v1.cri'.registry.auths.a]\npassword = 'x'"), containerd + "config: sets plugins."},
		{file("path: etc/a, content: x"), "spec.files[0].path: is not valid"},
		{file("path: /etc/../etc/hosts, content: x"), "spec.files[0].path: is not valid"},
		{file("path: /etc/a/, content: x"), "spec.files[0].path: is not valid"},
		{file("path: /etc/kubernetes/pki/ca.key, content: x"), "spec.files[0].path: is a path that the installer"},
		{file("path: /etc/kubernetes, content: x"), "spec.files[0].path: is a path that the installer"},
		{file("path: /data/etcd/a, content: x") + "\n  dataRoot: /data", "spec.files[0].path: is a path that the installer"},
		{file("path: /etc/a"), "spec.files[0]: needs exactly one"},
		{file("path: /etc/a, content: x, fromFile: a"), "spec.files[0]: needs exactly one"},
		{file("path: /etc/a, content: x, mode: 4755"), "spec.files[0].mode: is not valid"},
		{file("path: /etc/a, content: x, mode: 256"), "spec.files[0].mode: gives others more than the owner"},
		{file("path: /etc/a, content: x, mode: 420"), "spec.files[0].mode: gives others more than the owner"},
		{file("path: /etc/a, content: x, mode: rw"), "spec.files[0].mode: is not valid"},
		{file("path: /etc/a, content: x, roles: []"), "spec.files[0].roles: is not valid"},
		{file("path: /etc/a, content: x, roles: [masters]"), "spec.files[0].roles[0]: is not a supported value"},
		{file("path: /etc/a, content: x}, {path: /etc/a, content: y, roles: [node]"), "spec.files[1].path: is listed twice"},
		{pool(file("path: /etc/a/b, content: x")) + "\n  " + file("path: /etc/a, content: x"), "spec.pools[0].files[0].path: needs a directory"},
	} {
		wantProblem(t, mistakes(t, with(c[0], threeNodes)), "6: "+c[1])
	}
	twice := with("kubernetes: {kubelet: {config: {maxPods: 5}}}") + "---\nkind: KubeletConfiguration\n"
	wantProblem(t, mistakes(t, twice+"maxPods: 6\n"), "6: spec.kubernetes.kubelet.config.maxPods: is also in the")
	equal(t, "the fields of both", len(parse(t, twice+"podPidsLimit: 6\n").Kubernetes.Kubeadm.Kubelet), 2)
}

func TestAFlagMayNameAListedFileWithNoVolume(t *testing.T) {
	const flag = "kubernetes: {apiServer: {extraArgs: {oidc-ca-file: /etc/oidc.pem}}}"
	equal(t, "warnings", parse(t, with(flag, "files: [{path: /etc/oidc.pem, content: x}]")).Warnings, nil)
	wantProblem(t, parse(t, with(flag, "files: [{path: /etc/oidc.pem, content: x, roles: [node]}]")).Warnings, "6: spec.kubernetes.apiServer")
}

func TestAPoolsCountMakesWorkers(t *testing.T) {
	made := func(lines ...string) string {
		return spec(append(lines, "provider: CONTAINER", "masters: {count: 1}")...)
	}
	f := parse(t, made(
		"pools: [{name: big, count: 2, cpu: 8, labels: {a: b}}, {name: control, hosts: [c-master-1]}]",
		"hostOverrides: [{address: c-big-node-2, labels: {c: d}}]",
	))
	second, ok := plan.ParseInstanceName("c", "c-big-node-2")
	equal(t, "the name", []any{second, ok}, []any{plan.InstanceName{Role: plan.Worker, Pool: "big", Number: 2}, true})
	equal(t, "its size", f.PoolOf(second), clusterfile.Pool{Count: 2, Shape: plan.Shape{CPU: 8}})
	equal(t, "its labels", f.MadeHost(second).Labels, map[string]string{"a": "b", "c": "d"})
	second.Number = 9
	equal(t, "the pool of a higher number", f.MadeHost(second).Pool, "big")
	equal(t, "the master's pool", f.MadeHost(plan.InstanceName{Role: plan.Master, Number: 1}).Pool, "control")
	equal(t, "workers, and pods on masters", []any{f.Workers(), f.MastersSchedulable}, []any{2, false})

	for text, want := range map[string]string{
		"pools: [{name: a, count: 1, hosts: [c-master-1]}]":          "6: spec.pools[0].count: cannot be given beside hosts",
		"pools: [{name: a, cpu: 1, hosts: [c-master-1]}]":            "6: spec.pools[0]: has a size",
		"pools: [{count: 1, name: " + strings.Repeat("a", 45) + "}]": "6: spec.pools[0].name: makes the names of its hosts too long",
		"pools: [{name: a, count: 600}, {name: b, count: 600}]":      "4: spec.nodes.count: 1201 hosts are more than the limit",
	} {
		wantProblem(t, mistakes(t, made(text)), want)
	}
}

func TestGetPrintsPoolsAndNoContent(t *testing.T) {
	f := parse(t, layered)
	committed := plan.Spec{Name: f.Name, Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings}
	for _, h := range f.Hosts {
		committed.Hosts = append(committed.Hosts, entryOf(h))
	}
	text, err := clusterfile.Render(committed, f)
	if err != nil || strings.Contains(string(text), "{{ .X }}") {
		t.Fatalf("%v:\n%s", err, text)
	}
	got := parse(t, string(text))
	f.Files[0].Content, f.Files[0].FromFile, f.Pools[0].Files[0].FromFile = nil, "files/etc/a", "pools/gpu/etc/a"
	equal(t, "hosts", got.Hosts, f.Hosts)
	equal(t, "settings", got.Settings, f.Settings)
}

func TestGKEsNodePoolsBecomePools(t *testing.T) {
	const text = `name: shop
zone: us-east1-b
nodePools:
- {name: Web_1, initialNodeCount: 2, config: {machineType: e2-highmem-4, diskSizeGb: 10}, maxPodsConstraint: {maxPodsPerNode: '32'}}
- {name: web-1, initialNodeCount: 1, config: {machineType: n2-custom-2-3072, labels: {a: b}}, autoscaling: {enabled: true, maxNodeCount: 4}}
`
	got, warnings := convert(t, text, clusterfile.ConvertOptions{Image: "a", Provider: clusterfile.AliCloud})
	want := parse(t, spec("provider: ALI_CLOUD", "masters: {count: 1}", "pools:",
		"- {name: web-1, count: 2, cpu: 4, memory: 32, systemDisk: 20, kubelet: {config: {maxPods: 32}}}",
		"- {name: p2, count: 1, cpu: 2, memory: 3, labels: {a: b}}"))
	equal(t, "pools", got.Pools, want.Pools)
	wantProblem(t, warnings, "5: nodePools[1].name: is changed")
	wantProblem(t, warnings, "5: nodePools[1].autoscaling.enabled: is left out")
}

func TestGKEsDefaultsLeaveAPoolAutoscaled(t *testing.T) {
	const text = `name: shop
zone: us-east1-b
clusterIpv4Cidr: 10.4.0.0/14
nodePools:
- {name: a, initialNodeCount: 2, autoscaling: {enabled: true, maxNodeCount: 1000}, maxPodsConstraint: {maxPodsPerNode: '110'}}
- {name: b, initialNodeCount: 5, autoscaling: {enabled: true, maxNodeCount: 9}, maxPodsConstraint: {maxPodsPerNode: '110'}}
`
	got, warnings := convert(t, text, clusterfile.ConvertOptions{Image: "a", Provider: clusterfile.AliCloud})
	equal(t, "the nodes, and their limit", []int{got.Nodes.Count, got.Cloud.Scale.Max}, []int{2, 992})
	equal(t, "pools", got.Pools, []plan.Pool{{Name: "b", Count: 5}})
	wantProblem(t, warnings, "6: nodePools[1].autoscaling.enabled: is left out")
}
