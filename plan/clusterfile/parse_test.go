package clusterfile_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestDefaults(t *testing.T) {
	equal(t, "file", parse(t, with()), &clusterfile.File{
		Name: "c", Image: "kubernetes:v1.34.3", Provider: clusterfile.BareMetal,
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"),
			Plugin: "flannel", ProxyMode: "iptables", Policy: true,
		},
		Masters: clusterfile.Pool{Count: 1}, MastersSchedulable: true, AutoRepair: true,
		Hosts:     []clusterfile.Host{{Address: "192.0.2.1", Role: plan.Master}},
		Overrides: map[string]clusterfile.Host{},
		Settings:  plan.Settings{Upgrade: plan.DefaultUpgrade, Backup: plan.DefaultBackup, Kubernetes: plan.Kubernetes{EncryptSecrets: true}},
	})
}

func TestSecretsAreEncryptedUnlessTheFileSaysOtherwise(t *testing.T) {
	for typed, want := range map[string]bool{
		"{auditLog: true}": true, "{encryptSecrets: false}": false, "{extraArgs: {encryption-provider-config: /etc/kms.yaml}}": false,
	} {
		equal(t, typed, parse(t, with("kubernetes: {apiServer: "+typed+"}")).Kubernetes.EncryptSecrets, want)
	}
}

func TestAutoRepair(t *testing.T) {
	for typed, want := range map[string]bool{"{}": true, "{autoRepair: ~}": true, "{autoRepair: true}": true, "{autoRepair: false}": false} {
		equal(t, typed, parse(t, with("management: "+typed)).AutoRepair, want)
	}
}

func TestSiteFields(t *testing.T) {
	f := parse(t, with(
		`network: {podCIDR: 10.244.0.0/24, svcCIDR: 10.96.0.0/12, nodeCIDR: 192.0.2.0/24, mtu: "1400", proxyMode: ipvs}`,
		`certSANS: [API.example.com, api.example.com, "*.example.com", "2001:DB8::1"]`,
		"dataRoot: /tmpfiles/k8s",
	))
	equal(t, "network", f.Network, plan.Network{
		PodCIDR: netip.MustParsePrefix("10.244.0.0/24"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/12"),
		NodeCIDR: netip.MustParsePrefix("192.0.2.0/24"), Plugin: "flannel", MTU: 1400, ProxyMode: "ipvs", Policy: true,
	})
	equal(t, "SANs", f.CertSANs, []string{"api.example.com", "*.example.com", "2001:db8::1"})
	equal(t, "data root", f.DataRoot, "/tmpfiles/k8s")
	for typed, want := range map[string]string{
		"api.example.com": "api.example.com:6443", "192.0.2.9:443": "192.0.2.9:443", "2001:db8::1": "[2001:db8::1]:6443",
	} {
		equal(t, typed, parse(t, with("controlPlaneEndpoint: "+typed)).ControlPlaneEndpoint, want)
	}
}

func TestHostForms(t *testing.T) {
	f := parse(t, spec(
		"ssh: {port: 2200}",
		`nodes: {count: 8, ipList: [192.0.2.255-192.0.3.0, "192.0.2.1:2201", Web_1, "a-b.example.com:22", "[2001:DB8::1]:23", "2001:db8::2", 1-a]}`,
		oneMaster,
	))
	type login struct {
		address string
		port    int
	}
	var got []login
	for _, h := range f.Hosts {
		got = append(got, login{h.Address, h.SSH.Port})
	}
	equal(t, "hosts", got, []login{
		{"192.0.2.1", 2200}, {"192.0.2.255", 2200}, {"192.0.3.0", 2200}, {"192.0.2.1", 2201}, {"Web_1", 2200},
		{"a-b.example.com", 22}, {"2001:db8::1", 23}, {"2001:db8::2", 2200}, {"1-a", 2200},
	})
	equal(t, "roles", []plan.Role{f.Hosts[0].Role, f.Hosts[1].Role}, []plan.Role{plan.Master, plan.Worker})
	equal(t, "schedulable", f.MastersSchedulable, false)
}

func TestLargestCluster(t *testing.T) {
	f := parse(t, spec("masters: {schedulable: yes, ipList: [192.0.2.1-192.0.2.7]}", "nodes: {ipList: [198.18.0.0-198.18.3.224]}"))
	equal(t, "hosts", len(f.Hosts), 1000)
	equal(t, "schedulable", f.MastersSchedulable, true)
}

func TestOverridesMergeFieldByField(t *testing.T) {
	f := parse(t, spec(
		"ssh: {user: ops, passwd: one, pk: id, cert: id-cert, agent: true, bastion: {address: 'jump:2200', user: me}}",
		"masters: {ipList: ['nat:2201']}",
		"nodes: {ipList: ['nat:2202', other]}",
		"hostOverrides:",
		"- address: NAT:2202",
		"  internalAddress: 198.51.100.2",
		"  nodeName: db1",
		"  ssh: {passwd: {fromEnv: TWO}, agent: false, sudoPasswd: {fromFile: three}}",
		"  labels: {v: 1.10, example.com/on: yes, bare: }",
		"  taints: ['a=b:NoSchedule', 'a:NoExecute', 'c=:PreferNoSchedule']",
		"- {address: other, ssh: {port: 2, bastion: {address: second}}}",
	))
	jump := &clusterfile.Bastion{Address: "jump", SSH: clusterfile.SSH{User: "me", Port: 2200}}
	equal(t, "master", f.Hosts[0], clusterfile.Host{Address: "nat", Role: plan.Master, SSH: clusterfile.SSH{
		User: "ops", Port: 2201, Passwd: clusterfile.Secret{Text: "one"}, PK: "id", Cert: "id-cert", Agent: new(true), Bastion: jump,
	}})
	equal(t, "worker", f.Hosts[1], clusterfile.Host{
		Address:         "nat",
		Role:            plan.Worker,
		InternalAddress: netip.MustParseAddr("198.51.100.2"),
		NodeName:        "db1",
		SSH: clusterfile.SSH{
			User: "ops", Port: 2202, Passwd: clusterfile.Secret{FromEnv: "TWO"}, SudoPasswd: clusterfile.Secret{FromFile: "three"},
			PK: "id", Cert: "id-cert", Agent: new(false), Bastion: jump,
		},
		Labels: map[string]string{"v": "1.10", "example.com/on": "yes", "bare": ""},
		Taints: []plan.Taint{
			{Key: "a", Value: "b", Effect: "NoSchedule"},
			{Key: "a", Effect: "NoExecute"},
			{Key: "c", Effect: "PreferNoSchedule"},
		},
	})
	equal(t, "own bastion", f.Hosts[2].SSH.Bastion, &clusterfile.Bastion{Address: "second"})
	equal(t, "own port", f.Hosts[2].SSH.Port, 2)
	equal(t, "overrides", len(f.Overrides), 0)
}

func TestProvidersThatMakeHosts(t *testing.T) {
	pools := []string{
		`masters: {count: "1", cpu: "1.5", memory: 2, osImage: "debian:13", systemDisk: 40, dataDisks: ["100"], instanceType: big}`,
		"nodes: {count: 2, ipList: [192.0.2.1]}",
		"hostOverrides: [{address: c-node-2, nodeName: db, labels: {a: b}}]",
	}
	f := parse(t, spec(append(pools, "provider: CONTAINER")...))
	equal(t, "masters", f.Masters, clusterfile.Pool{Count: 1, Shape: plan.Shape{CPU: 1.5, MemoryGiB: 2, OSImage: "debian:13"}})
	equal(t, "nodes", f.Nodes, clusterfile.Pool{Count: 2})
	equal(t, "hosts", len(f.Hosts), 0)
	equal(
		t,
		"overrides",
		f.Overrides,
		map[string]clusterfile.Host{"c-node-2": {Address: "c-node-2", Role: plan.Worker, NodeName: "db", Labels: map[string]string{"a": "b"}}},
	)
	equal(
		t,
		"warnings",
		fieldsOf(f.Warnings),
		[]string{"spec.masters.systemDisk", "spec.masters.dataDisks", "spec.masters.instanceType", "spec.nodes.ipList"},
	)

	f = parse(t, spec(pools[0], pools[1], "provider: ALI_CLOUD"))
	equal(t, "cloud masters", f.Masters, clusterfile.Pool{
		Count: 1,
		Shape: plan.Shape{CPU: 1.5, MemoryGiB: 2, OSImage: "debian:13", InstanceType: "big", SystemDiskGiB: 40, DataDisksGiB: []int{100}},
	})
	equal(t, "cloud warnings", fieldsOf(f.Warnings), []string{"spec.network.podCIDR", "spec.nodes.ipList"})
}

func TestWarnings(t *testing.T) {
	for field, text := range map[string]string{
		"spec.masters.ipList":         spec("masters: {ipList: [a, b]}"),
		"spec.manifests[0]":           with("manifests: ['https://me:xxxxx@h/a.yaml']"),
		"spec.nodes.cpu":              with("nodes: {cpu: 4}"),
		"spec.ssh.port":               spec("provider: CONTAINER", "masters: {count: 1}", "ssh: {port: 22}"),
		"spec.ssh.pk":                 with("ssh: {pk: xxx, pkPasswd: xxx}"),
		"spec.ssh.passwd":             with("ssh:", "  passwd: #hunter2", "  user: root"),
		"spec.ssh.bastion.sudoPasswd": with("ssh: {bastion: {address: a, sudoPasswd: b}}"),
	} {
		f := parse(t, text)
		equal(t, "warnings", fieldsOf(f.Warnings), []string{field})
		if f.SSH.PK != "" || !f.SSH.PKPasswd.IsZero() || f.Nodes.CPU != 0 {
			t.Errorf("%s: kept a value that has no effect: %+v", field, f)
		}
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	for _, typed := range []string{"000123", "1e3", "yes", "0x1F", "1.10", "2001-01-01", "1_000", "a#b", "it’s", "xxx", ".inf"} {
		equal(t, typed, parse(t, with("ssh:", "  passwd: "+typed)).SSH.Passwd.Text, typed)
	}
	for typed, want := range map[string]string{"'null'": "null", "null": "", "' *a '": " *a ", "!!str 1": "1", "'“a”'": "“a”"} {
		equal(t, typed, parse(t, with("ssh:", "  passwd: "+typed)).SSH.Passwd.Text, want)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	f := parse(t, with(
		"ssh:",
		"  bastion: {address: jump, <<: [&a {user: first, port: 1}, &b {user: second, pk: key}]}",
		"  <<: *a",
		"  port: 2",
		"  passwd: &p word",
		"  sudoPasswd: *p",
	))
	word := clusterfile.Secret{Text: "word"}
	equal(t, "ssh", f.SSH, clusterfile.SSH{
		User: "first", Port: 2, Passwd: word, SudoPasswd: word,
		Bastion: &clusterfile.Bastion{Address: "jump", SSH: clusterfile.SSH{User: "first", Port: 1, PK: "key"}},
	})
}

func TestEmptyThingsAreAccepted(t *testing.T) {
	text := with(
		"status: {}",
		"env: []",
		"dns:",
		"proxy: {httpProxy: '', noProxy: []}",
		"nodes: {autoscaling: {}}",
		"ssh: {encrypted: false, bastion: {}}",
	)
	text = strings.NewReplacer("{name: c}", "{name: c, creationTimestamp: null}", "sealer.aliyun", "zlink.aliyun").Replace(text)
	equal(t, "file", parse(t, "---\n# nothing\n---\n"+text+"status: {}\n---\n"), parse(t, with()))
}
