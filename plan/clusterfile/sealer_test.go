package clusterfile_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const sealerV2 = `kind: Plugin
apiVersion: sealer.aliyun.com/v1alpha1
metadata: {name: LABEL}
spec:
  action: PreGuest
  data: |
    192.0.2.2-192.0.2.3 disk=ssd,zone=a
---
apiVersion: sealer.io/v2
kind: Cluster
metadata: {name: c}
spec:
  image: kubernetes:v1.34.3
  dataRoot: /var/lib/sealer/data
  env: [SvcCIDR=10.97.0.0/22, "CertSANs=a.test,b.test"]
  ssh: {encrypted: true, passwd: z6YOXQnSv41NttYEGQpyJw==, port: "2222"}
  registry: {externalRegistry: {domain: hub.test, port: 5000, username: me, password: 007}}
  hosts:
  - ips: [192.0.2.1]
    roles: [master]
    ssh: {port: 22}
    taints: [node-role.kubernetes.io/master:NoSchedule-]
  - ips: [192.0.2.2, null, 192.0.2.3]
    roles: [Node, db]
    labels: &shared {tier: 1.10}
    taints: ["db=:NoSchedule"]
---
kind: Plugin
spec: {type: HOSTNAME, data: 192.0.2.3 third}
---
kind: Plugin
spec: {type: TAINT, data: "192.0.2.3 slow:PreferNoSchedule"}
---
kind: Plugin
spec: {type: CLUSTERCHECK, action: PreGuest}
---
kind: ClusterConfiguration
networking: {podSubnet: 10.244.0.0/16, dnsDomain: site.test}
apiServer:
  certSANs: [c.test]
  extraArgs: {v: 2}
  extraVolumes: [{name: logs, hostPath: /a, mountPath: /b}]
etcd: {local: {extraArgs: [{name: quota-backend-bytes, value: "9"}]}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
`

func TestEverySealerDocumentLandsInTheOneSpec(t *testing.T) {
	want := parse(t, spec(
		"ssh: {passwd: Seadent123, port: 2222}",
		"network: {podCIDR: 10.244.0.0/16, svcCIDR: 10.97.0.0/22, proxyMode: nftables}",
		"dns: {domain: site.test}",
		"certSANS: [a.test, b.test, c.test]",
		"registries: [{host: 'hub.test:5000', username: me, password: '007'}]",
		"kubernetes: {apiServer: {extraArgs: {v: 2}, extraVolumes: [{name: logs, hostPath: /a, mountPath: /b}]}, etcd: {extraArgs: {quota-backend-bytes: 9}}}",
		"masters: {ipList: [192.0.2.1], schedulable: true}",
		"nodes: {ipList: [192.0.2.2, 192.0.2.3]}",
		"hostOverrides:",
		"- {address: 192.0.2.1, ssh: {port: 22}}",
		"- {address: 192.0.2.2, labels: &l {tier: 1.10, disk: ssd, zone: a, node-role.kubernetes.io/db: ''}, taints: ['db:NoSchedule']}",
		"- {address: 192.0.2.3, labels: *l, nodeName: third, taints: ['db:NoSchedule', 'slow:PreferNoSchedule']}",
	))
	want.Launch.Check = true
	for _, label := range []string{"sealer.io/v2", "sealer.cloud/v2", "zlink.aliyun.com/v1alpha1"} {
		equal(t, label, parse(t, strings.Replace(sealerV2, "sealer.io/v2", label, 1)), want)
	}
}

func TestAPluginChangesOnlyTheHostsThatItNames(t *testing.T) {
	f := parse(
		t,
		spec("hosts: [{ips: [a, b, c], roles: [master], labels: {tier: one}}]")+"---\nkind: Plugin\nspec: {type: LABEL, data: b own=yes}",
	)
	equal(t, "a", f.Hosts[0].Labels, map[string]string{"tier": "one"})
	equal(t, "b", f.Hosts[1].Labels, map[string]string{"tier": "one", "own": "yes"})
}

func TestWhatHasNoEffectIsNamed(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{with("image: again"), "5: spec.image: is given again at line 6, and the last one counts"},
		{with("env: [A=b, A=c]"), "6: spec.env[0]: is given again"},
		{with("network: {cniName: calico}"), "6: spec.network.cniName: has no effect"},
		{with("containerRuntime: {type: docker}"), "6: spec.containerRuntime.type: has no effect"},
		{with("registry: {localRegistry: {ha: false}}"), "6: spec.registry.localRegistry: has no effect"},
		{with("network: {podCIDR: 10.1.0.0/16}") + "---\nkind: ClusterConfiguration\nnetworking: {podSubnet: 10.2.0.0/16}", "6: spec.network.podCIDR: is overridden by networking.podSubnet at line 10"},
		{with() + "---\nkind: ClusterConfiguration\napiServer: {extraArgs: {etcd-servers: a}}", "9: apiServer.extraArgs.etcd-servers: is left out, as it is set by the installer"},
		{with() + "---\nkind: Config\nspec: {path: etc/daemon.json, data: b}", "9: spec.path: only scripts will read"},
		{with() + "---\nkind: KubeletConfiguration\nstaticPodPath: /a", "9: staticPodPath: is left out"},
		{with() + "---\nkind: Plugin\nspec: {type: SHELL, action: pre-init-host, data: ls}", "9: spec.scope: is empty, so pre-init-host runs on no host"},
		{with() + "---\nkind: Plugin\nspec: {type: SHELL, action: rollback, data: ls}", "9: spec.action: rollback never comes"},
		{with("env: [A=b]") + "---\nkind: Plugin\nspec: {type: SHELL, action: PreInit, data: 'echo {{ .A }}'}", "10: spec.data: is not a template"},
	} {
		f := parse(t, c.text)
		wantProblem(t, f.Warnings, c.want)
		if len(f.Warnings) != 1 {
			t.Errorf("%s: warnings %q", c.want, f.Warnings)
		}
	}
	equal(t, "a repeated key", parse(t, with("image: again")).Image, "again")
	equal(t, "withoutCNI", parse(t, with("network: {withoutCNI: true}")).Network.Plugin, "none")
}

const sealerDocuments = `---
kind: Plugin
metadata: {name: SHELL}
spec:
  action: postinstall | PostJoin
  on: master0,192.0.2.7-192.0.2.8
  data: |
    echo "$A"
---
kind: Plugin
metadata: {name: SHELL}
spec: {action: PreClean, 'on': disk=ssd, data: sync}
---
kind: Config
spec: {path: ./etc/a.yaml, strategy: Merge, process: value|toBase64, data: "{{ .A }} {{ .Values.b }}"}
---
kind: Application
spec:
  launchApps: [shop]
  configs: [{name: shop, env: [B=1], launch: {cmds: [ls]}, files: [{path: v.yaml, data: x}]}]
---
kind: KubeletConfiguration
MaxPods: "7"
serializeImagePulls: no
kubeReserved: {cpu: 1}
authentication: {webhook: {cacheTTL: 2m1s}}
---
kind: ClusterConfiguration
featureGates: {RootlessControlPlane: false}
`

func TestScriptsFilesAndFieldsAreReadAndWrittenBack(t *testing.T) {
	f := parse(t, with("env: ['A=x; y=$z']", "cmd_args: [C=2]")+sealerDocuments)
	equal(t, "warnings", len(f.Warnings), 0)
	equal(t, "env", f.Env, map[string]string{"A": "x; y=$z"})
	equal(t, "scripts", f.Scripts, []plan.Script{
		{
			Name:    "SHELL",
			Actions: []string{"PostInstall", "PostJoin"},
			Text:    "echo \"$A\"\n",
			Hosts:   plan.Selector{Roles: []string{"master0"}, Addresses: []string{"192.0.2.7", "192.0.2.8"}},
		},
		{Name: "SHELL-2", Actions: []string{"PreClean"}, Text: "sync", Hosts: plan.Selector{Labels: "disk=ssd"}},
	})
	equal(t, "configs", f.Configs, []plan.Config{
		{Path: "etc/a.yaml", Merge: true, Process: []string{"value", "toBase64"}, Data: "x; y=$z {{ .Values.b }}"},
		{Path: "application/apps/shop/v.yaml", Data: "x"},
	})
	equal(t, "launch", f.Launch, plan.Launch{
		Apps: []string{
			"shop",
		},
		Args:      map[string]string{"C": "2"},
		Overrides: map[string]plan.App{"shop": {Commands: []string{"ls"}, Env: map[string]string{"B": "1"}}},
	})
	fields, _ := json.Marshal(f.Kubernetes.Kubeadm)
	equal(
		t,
		"kubeadm",
		string(fields),
		`{"cluster":{"featureGates":{"RootlessControlPlane":false}},"kubelet":{"authentication":{"webhook":{"cacheTTL":"2m1s"}},"kubeReserved":{"cpu":"1"},"maxPods":7,"serializeImagePulls":false}}`,
	)

	master := plan.Host{Role: plan.Master, Address: "192.0.2.1"}
	text, err := clusterfile.Render(
		plan.Spec{Name: f.Name, Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings, Hosts: []plan.Host{master}},
		f,
	)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "what get prints", parse(t, string(text)).Settings, f.Settings)
}

func TestMistakesInSealersDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Config\nspec: {path: ../../etc/passwd}":                           "9: spec.path: is not valid",
		"kind: Config\nspec: {path: a, process: toJSN}":                          "9: spec.process: is not a supported value; did you mean toJson?",
		"kind: Plugin\nspec: {type: SHELL, action: PostInstal, data: ls}":        "9: spec.action: is not a supported value; did you mean PostInstall?",
		"kind: Plugin\nspec: {type: SHELL, action: PreInit, on: mastr, data: a}": "9: spec.on: is not a supported value; did you mean master?",
		"kind: Plugin\nspec: {type: ETCD, action: PreInit, on: /a}":              "9: spec.action: is not valid",
		"kind: KubeletConfiguration\nmaxPods: many":                              "9: maxPods: is not valid",
		"kind: ClusterConfiguration\netcd: {external: {endpoints: [a]}}":         "9: etcd.external: is not supported",
		"kind: ClusterConfiguration\ncertificateValidityPeriod: 24h":             "9: certificateValidityPeriod: is not valid",
	} {
		wantProblem(t, mistakes(t, with()+"---\n"+text), want)
	}
}
