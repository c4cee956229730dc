package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestEachMistakeIsReportedOnce(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(with(), old, replacement, 1) }
	node := func(item string) string { return with("nodes: {ipList: [" + item + "]}") }
	override := func(fields string) string { return with("hostOverrides: [{address: 192.0.2.1, " + fields + "}]") }
	two := func(a, b string) string {
		return with("nodes: {ipList: [w]}", "hostOverrides:", "- {address: 192.0.2.1, "+a+"}", "- {address: w, "+b+"}")
	}
	container := func(line string) string {
		return spec(line, "provider: CONTAINER", "masters: {count: 1}", "nodes: {count: 1}")
	}
	bomb := "a0: &a0 [x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	// Each want is the start of the problem, after "Clusterfile:".
	for _, c := range []struct{ text, want string }{
		{"", "1: the file holds no document of kind Cluster"},
		{strings.Repeat("#", clusterfile.MaxSize+1), " the file is larger than"},
		{"- a", "1: expected fields, found a list"},
		{"colour: red", "1: kind: is missing;"},
		{"nodes: [{address: a}]", "1: kind: is missing, and the file looks like RKE's"},
		{bomb, "9: with its aliases expanded"},
		{"a: &a {<<: *a}", "1: with its aliases expanded"},
		{with("ssh:", "  user: a", " port: 1"), "8: invalid YAML: did not find expected key"},
		{with("ssh:", "  passwd: *****"), "7: invalid YAML: a value that starts with * or &"},
		{with("ssh:", "  passwd: *abc"), "7: invalid YAML: a value that starts with *"},
		{with("ssh:\n\tuser: a"), "7: invalid YAML: the line is indented with a tab"},
		{with("ssh: {user: caf\xe9}"), "6: invalid YAML: invalid trailing UTF-8 octet; save the file as plain UTF-8"},
		{with("dataRoot:\u00a0/data"), "6: invalid YAML: the line holds a non-breaking space"},
		{with("ssh:", "\u00a0\u00a0user: a"), "7: spec: holds a non-breaking space"},
		{"```yaml\n" + with() + "```\n", "1: invalid YAML: the line is a Markdown code fence"},
		{edit("Cluster", "Ｃluster"), "2: kind: holds a full-width character"},
		{with("dataRoot: “/data”"), "6: spec.dataRoot: holds a curly quote"},
		{with("ssh: {passwd: “a”}"), "6: spec.ssh.passwd: starts or ends with a curly quote"},
		{node("192.0.2.2–192.0.2.3"), "6: spec.nodes.ipList[0]: holds a typographic dash"},

		{with() + "---\nkind: Deployment", "8: kind: a document of kind Deployment does not belong"},
		{with() + "---\nkind: Plugin\nspec: {type: LABLE}", "9: spec.type: is not a type of plugin; write LABEL"},
		{with() + "---\nkind: Plugin\nspec: {type: HOSTNAME, data: 192.0.2.1}", "9: spec.data: is not valid; write each line as IP NAME"},
		{with() + "---\nkind: Plugin\nspec: {type: LABEL, data: 1.0.0.0-9.0.0.0 a=b}", "9: spec.data: written out for each host"},
		{spec("hosts: [{ips: [198.18.0.0-198.18.3.0], roles: [master], taints: [" + strings.Repeat("a, ", 300) + "]}]"), "6: spec.hosts[0].ips[0]: written out for each host"},
		{with() + "---\nkind: ClusterConfiguration\nnetworking:\n  podSubnet: 10.244.0.0", "10: networking.podSubnet: is not a CIDR"},
		{with("hosts: [{ips: [a], roles: [node]}]"), "6: spec.hosts: is given beside"},
		{spec("hosts: [{ips: [a], roles: [node]}]"), "6: spec.hosts: the cluster has no master"},
		{spec("hosts: [{ips: [a], roles: [mastre]}]"), "6: spec.hosts[0].roles[0]: is close to a role"},
		{spec("hosts:", "- {ips: [a], roles: [master]}", "- {ips: [b, a], roles: [node]}"), "8: spec.hosts[1].ips[1]: the host is listed twice, first at line 7 (spec.hosts[0].ips[0])"},
		{spec("hosts:", "- ips: [a, b, c]", "  roles: [master]", "  ssh:", "    port: 0x16"), "10: spec.hosts[0].ssh.port: is not a whole number"},
		{spec("hosts: [{ips: [1.0.0.0-9.0.0.0], roles: [master], labels: {a: b}}]"), "6: spec.hosts[0]: passes the limit"},
		{with() + "---\n" + with(), "9: kind: a second Cluster"},
		{edit("kind: Cluster", "kind: cluster"), "2: kind: is not a known kind; did you mean Cluster?"},
		{edit("v1alpha1", "v3"), "1: apiVersion: sealer.aliyun.com/v3 is not one of sealer's"},
		{edit("{name: c}", "{}"), "3: metadata.name: is missing"},
		{edit("name: c", "name: My_Cluster"), "3: metadata.name: is not a valid"},
		{edit("name: c", "name: "+strings.Repeat("a", 41)), "3: metadata.name: is not a valid"},
		{edit("kubernetes:v1.34.3", ""), "5: spec.image: is missing"},
		{edit("kubernetes:v1.34.3", `"a\nb"`), "5: spec.image: holds a line break"},
		{with("certSANs: [a]"), "6: spec.certSANs: unknown field; did you mean certSANS?"},
		{with("workers: {}"), "6: spec.workers: unknown field; did you mean nodes?"},
		{with("colour: red"), "6: spec.colour: unknown field; check its indentation"},
		{with("env: [A]"), "6: spec.env[0]: is not valid"},
		{with("management: {autoRepair: sometimes}"), "6: spec.management.autoRepair: is neither true nor false"},
		{with("management: {autorepair: false}"), "6: spec.management.autorepair: unknown field; did you mean autoRepair?"},
		{with("nodes: {autoscaling: {minCount: 1}}"), "6: spec.nodes.autoscaling: applies only to provider ALI_CLOUD"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "nodes: {autoscaling: {maxCount: 2}}"), "8: spec.nodes.autoscaling: needs alicloud.ramRole"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1, systemDisk: 19}"), "7: spec.masters.systemDisk: is not a whole number from 20 to 2048"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1, systemDisk: 2049}"), "7: spec.masters.systemDisk: is not a whole number from 20 to 2048"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1, dataDisks: [20, 19]}"), "7: spec.masters.dataDisks[1]: is not a whole number from 20 to"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1, dataDisks: ["+strings.Repeat("20, ", 17)+"]}"), "7: spec.masters.dataDisks: lists 17"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "network: {nodeCIDR: 192.168.0.0/29}"), "8: spec.network.nodeCIDR: 192.168.0.0/29 cannot be"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "network: {nodeCIDR: 12.0.0.0/7}"), "8: spec.network.nodeCIDR: 12.0.0.0/7 cannot be"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "network: {nodeCIDR: 169.254.0.0/16}"), "8: spec.network.nodeCIDR: 169.254.0.0/16 cannot be"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "alicloud: {ramRole: r}"), "8: spec.alicloud.ramRole: needs ssh.pk"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "alicloud: {allowFrom: [192.0.2.1/24]}"), "8: spec.alicloud.allowFrom[0]: is not valid"},
		{spec("provider: ALI_CLOUD", "masters: {count: 1}", "network: {podCIDR: 100.100.0.0/17}"), "8: spec.network.podCIDR: podCIDR 100.100.0.0/17 covers"},
		{with("nodes: {schedulable: true}"), "6: spec.nodes.schedulable: unknown field"},
		{spec("provider: containr", "masters: {count: 1}"), "6: spec.provider: is not a supported value; did you mean CONTAINER?"},
		{with("ssh: {<<: text}"), "6: spec.ssh: << merges fields"},

		{with("ssh:", "  password: a"), "7: spec.ssh.password: unknown field; did you mean passwd?"},
		{with("ssh: {encrypted: true, passwd: plain}"), "6: spec.ssh.passwd: is not a password that sealer encrypted"},
		{with("ssh: {user: -oProxyCommand}"), "6: spec.ssh.user: starts with a dash"},
		{with("ssh: {user: a b}"), "6: spec.ssh.user: starts with a dash or holds a space"},
		{with("ssh: {port: 65536}"), "6: spec.ssh.port: is not a whole number"},
		{with("ssh: {agent: maybe}"), "6: spec.ssh.agent: is neither"},
		{with("ssh: {pk: ssh-ed25519 AAAAC3}"), "6: spec.ssh.pk: holds a key instead of its path"},
		{with("ssh:", "  passwd: !abc"), "7: spec.ssh.passwd: starts with !"},
		{with("ssh:", "  passwd: &abc"), "7: spec.ssh.passwd: starts with &"},
		{with("ssh: {passwd: {fromEnv: A, fromFile: b}}"), "6: spec.ssh.passwd: is not a secret"},
		{with("ssh: {passwd: {fromEnv: $A}}"), "6: spec.ssh.passwd.fromEnv: is not the name"},
		{with("ssh: {bastion: jump}"), "6: spec.ssh.bastion: expected fields"},
		{with("ssh: {bastion: {user: a}}"), "6: spec.ssh.bastion.address: is missing"},
		{with("ssh: {bastion: {address: 'a:1', port: 2}}"), "6: spec.ssh.bastion.port: differs"},
		{with("ssh: {bastion: {address: a, bastion: {address: b}}}"), "6: spec.ssh.bastion.bastion: is not supported"},

		{with("network: {podCIDR: 10.0.0.0/8}"), "6: spec.network.podCIDR: 10.0.0.0/8 overlaps the default svcCIDR 10.96.0.0/22"},
		{with("network: {nodeCIDR: 100.64.0.0/24}"), "6: spec.network.nodeCIDR: 100.64.0.0/24 overlaps"},
		{with("network: {podCIDR: 10.244.1.0/16}"), "6: spec.network.podCIDR: 10.244.1.0/16 has host bits set; did you mean 10.244.0.0/16?"},
		{with("network: {podCIDR: 10.244.0.0}"), "6: spec.network.podCIDR: is not a CIDR"},
		{with("network: {podCIDR: 10.244.0.0/25}"), "6: spec.network.podCIDR: 10.244.0.0/25 is too small"},
		{with("network: {podCIDR: 10.244.0.0/23}", "nodes: {ipList: [a, b]}"), "6: spec.network.podCIDR: 10.244.0.0/23 is too small"},
		{with("network: {podCIDR: 12.0.0.0/7}"), "6: spec.network.podCIDR: 12.0.0.0/7 is larger"},
		{with("network: {svcCIDR: 10.96.0.0/11}"), "6: spec.network.svcCIDR: 10.96.0.0/11 is larger"},
		{with("network: {svcCIDR: 10.96.0.0/29}"), "6: spec.network.svcCIDR: 10.96.0.0/29 is too small"},
		{with("network: {plugin: calico}"), "6: spec.network.plugin: is not a supported value; write one of flannel, none"},
		{with("network: {plugin: none, mtu: 1400}"), "6: spec.network.mtu: applies only"},

		{header, "4: spec.masters.ipList: the cluster has no master"},
		{spec("provider: CONTAINER", "masters: {count: 0}"), "7: spec.masters.count: the cluster has no master"},
		{spec("masters: {ipList: 192.0.2.1}"), "6: spec.masters.ipList: expected a list"},
		{spec("masters: {ipList: [192.0.2.1-192.0.2.8]}"), "6: spec.masters.ipList: 8 masters are more"},
		{with("nodes: {count: 3}"), "6: spec.nodes.count: is 3, but ipList holds 0"},
		{spec("provider: CONTAINER", "masters: {count: 1, memory: 8Gi}"), "7: spec.masters.memory: is not a number"},
		{spec("provider: CONTAINER", "masters: {count: 1, cpu: NaN}"), "7: spec.masters.cpu: is not a number"},
		{node("1.0.0.0-223.0.0.0"), "6: spec.nodes.ipList: 3724541954 hosts are more"},
		{node("198.18.0.0-198.18.3.231"), "6: spec.nodes.ipList: 1001 hosts are more"},
		{node("192.0.2.0-192.0.2.9"), "6: spec.nodes.ipList[0]: 192.0.2.1 is listed twice, first at line 7"},
		{node("'192.0.2.1:22'"), "6: spec.nodes.ipList[0]: 192.0.2.1 is listed twice"},
		{node("web, WEB"), "6: spec.nodes.ipList[1]: the host is listed twice"},
		{node("100.64.0.1-100.64.0.9"), "6: spec.nodes.ipList[0]: 100.64.0.1 is inside the default podCIDR"},
		{node("10.96.0.5"), "6: spec.nodes.ipList[0]: 10.96.0.5 is inside the default svcCIDR"},
		{node("192.0.2.9-192.0.2.2"), "6: spec.nodes.ipList[0]: the range ends before"},
		{node("192.0.2.2-9"), "6: spec.nodes.ipList[0]: is not a range"},
		{node("192.0.2.256"), "6: spec.nodes.ipList[0]: is not an IP address;"},
		{node("192.0.2.011"), "6: spec.nodes.ipList[0]: is not an IP address;"},
		{node("0.0.0.0"), "6: spec.nodes.ipList[0]: is an unspecified"},
		{node("-oX"), "6: spec.nodes.ipList[0]: is not an IP address or a host name"},
		{node("a b"), "6: spec.nodes.ipList[0]: is not an IP address or a host name"},
		{node("'a:0'"), "6: spec.nodes.ipList[0]: what follows the colon"},
		{node("root@a"), "6: spec.nodes.ipList[0]: holds a login"},
		{node("' '"), "6: spec.nodes.ipList[0]: is missing"},

		{with("hostOverrides: [{address: 192.0.2.2}]"), "6: spec.hostOverrides[0].address: matches no host"},
		{with("hostOverrides: [{address: '192.0.2.1:23'}]"), "6: spec.hostOverrides[0].address: matches no host"},
		{with("hostOverrides: [{address: 192.0.2.1}, {address: '192.0.2.1:22'}]"), "6: spec.hostOverrides[1].address: the host already has"},
		{with("hostOverrides: [{address: a}]", "nodes: {ipList: ['a:1', 'a:2']}"), "6: spec.hostOverrides[0].address: matches several"},
		{with("nodes: {ipList: [a, 'a:2']}", "hostOverrides: [{address: a, ssh: {port: 2}}]"), "6: spec.nodes.ipList[1]: the host is listed twice"},
		{override("internalAddress: 100.64.0.1"), "6: spec.hostOverrides[0].internalAddress: 100.64.0.1 is inside"},
		{override("internalAddress: 'fd00::1'"), "6: spec.hostOverrides[0].internalAddress: IPv6"},
		{override("internalAddress: 127.0.0.1"), "6: spec.hostOverrides[0].internalAddress: other hosts cannot"},
		{override("internalAddress: 192.0.2.1") + "  network: {nodeCIDR: 198.51.100.0/24}", "6: spec.hostOverrides[0].internalAddress: 192.0.2.1 is outside nodeCIDR"},
		{two("internalAddress: 192.0.2.7", "internalAddress: 192.0.2.7"), "9: spec.hostOverrides[1].internalAddress: 192.0.2.7 is also given"},
		{two("nodeName: a", "nodeName: a"), "9: spec.hostOverrides[1].nodeName: is also the name of the host at line 8"},
		{override("nodeName: DB_1"), "6: spec.hostOverrides[0].nodeName: is not a valid"},
		{override("labels: {a/b/c: d}"), "6: spec.hostOverrides[0].labels.a/b/c: has an invalid label key"},
		{override("labels: {a: b c}"), "6: spec.hostOverrides[0].labels.a: has an invalid label value"},
		{override("taints: [a=b]"), "6: spec.hostOverrides[0].taints[0]: has no valid taint effect"},
		{override("taints: ['=b:NoSchedule']"), "6: spec.hostOverrides[0].taints[0]: has an invalid taint key"},
		{override("taints: ['a=b=c:NoSchedule']"), "6: spec.hostOverrides[0].taints[0]: has an invalid taint value"},
		{override("taints: ['a=b:NoSchedule', 'a:NoSchedule']"), "6: spec.hostOverrides[0].taints[1]: repeats"},
		{container("hostOverrides: [{address: c-node-2}]"), "6: spec.hostOverrides[0].address: matches no host"},
		{container("hostOverrides: [{address: c-node-1, ssh: {port: 2}}]"), "6: spec.hostOverrides[0].ssh: applies only"},
		{container("hostOverrides: [{address: c-node-1, nodeName: c-master-1}]"), "6: spec.hostOverrides[0].nodeName: is also the name"},

		{with("management: {autoUpgrade: true}"), "6: spec.management.autoUpgrade: needs an image in a registry"},
		{with("management: {autoUpgrade: false, maintenanceWindow: {days: [Caturday]}}"), "6: spec.management.maintenanceWindow.days[0]: "},
		{with("management: {autoUpgrade: false, maintenanceWindow: {start: '25:00'}}"), "6: spec.management.maintenanceWindow.start: "},
		{with("management: {autoUpgrade: false, maintenanceWindow: {timeZone: Local}}"), "6: spec.management.maintenanceWindow.timeZone: "},
		{with("kubernetes: {apiServer: {extraArgs: {--v: 2}}}"), "6: spec.kubernetes.apiServer.extraArgs: is not the name of a flag"},
		{with("kubernetes: {etcd: {extraArgs: {data-dir: /x}}}"), "6: spec.kubernetes.etcd.extraArgs.data-dir: is set by the installer"},
		{with("kubernetes: {scheduler: {extraArgs: {bind-address: 192.0.2.1}}}"), "6: spec.kubernetes.scheduler.extraArgs.bind-address: moves an address"},
		{with("kubernetes: {kubelet: {extraArgs: {node-labels: a b}}}"), "6: spec.kubernetes.kubelet.extraArgs.node-labels: holds a space"},
		{with("kubernetes: {apiServer: {extraEnv: ['A=b ']}}"), "6: spec.kubernetes.apiServer.extraEnv[0]: starts or ends with a space"},
		{with("kubernetes: {apiServer: {extraEnv: [A]}}"), "6: spec.kubernetes.apiServer.extraEnv[0]: "},
		{with("kubernetes: {apiServer: {extraVolumes: ['a:/b']}}"), "6: spec.kubernetes.apiServer.extraVolumes[0]: "},
		{with("kubernetes: {apiServer: {extraVolumes: ['/a:/b', '/c:/b']}}"), "6: spec.kubernetes.apiServer.extraVolumes[1]: repeats"},
		{with("kubernetes: {systemImages: {pause: 'A B'}}"), "6: spec.kubernetes.systemImages.pause: "},
		{with("dns: {domain: a_b}"), "6: spec.dns.domain: "},
		{with("dns: {upstreams: [127.0.0.53]}"), "6: spec.dns.upstreams[0]: "},
		{with("dns: {nodeLocal: {ipAddress: 10.96.0.20}}"), "6: spec.dns.nodeLocal.ipAddress: 10.96.0.20 is inside"},
		{with("hostAliases: [{ip: 192.0.2.9}]"), "6: spec.hostAliases[0].hostnames: is missing"},
		{with("hostAliases: [{ip: 192.0.2.9, hostnames: ['a }']}]"), "6: spec.hostAliases[0].hostnames[0]: "},
		{with("proxy: {httpProxy: 'proxy:3128'}"), "6: spec.proxy.httpProxy: "},
		{with("registries: [{host: a/../b}]"), "6: spec.registries[0].host: "},
		{with("registries: [{host: a/b}]"), "6: spec.registries[0].host: has a path"},
		{with("registries: [{host: a}, {host: 'http://a/b', mirrorFor: [c]}]"), "6: spec.registries[1]: differs from an earlier item"},
		{with("registries: [{host: a, username: b}]"), "6: spec.registries[0]: has only one of username and password"},
		{with("registries: [{host: a}, {host: 'https://a/'}]"), "6: spec.registries[1].host: is listed twice"},
		{with("addons: {ingress: {enabled: true, updateStrategy: {type: Recreate}}}"), "6: spec.addons.ingress.updateStrategy.type: is not a supported value"},
		{with("addons: {ingress: {enabled: true, tolerations: [{value: a}]}}"), "6: spec.addons.ingress.tolerations[0]: "},
		{with("manifests: [{kind: Pod}]"), "6: spec.manifests[0]: is not a manifest"},
		{with("manifests: ['https://h/a?v=1', 'https://u:p@h/a?v=2']"), "6: spec.manifests[1]: is listed twice, or differs"},
		{with("manifests: [a.yaml, a.yaml]"), "6: spec.manifests[1]: is listed twice"},
		{with("charts: [{name: a}, {name: a, namespace: default}]"), "6: spec.charts[1]: repeats"},
		{with("upgrade: {maxUnavailableWorker: 0}"), "6: spec.upgrade.maxUnavailableWorker: "},
		{with("upgrade: {drain: {timeout: 2m}}"), "6: spec.upgrade.drain.timeout: is not a whole number"},
		{with("backup: {interval: 12}"), "6: spec.backup.interval: "},
		{with("backup: {dir: /var/lib/etcd/backups}"), "6: spec.backup.dir: "},
		{with("dataRoot: /data", "backup: {dir: /data/sealer/backups}"), "7: spec.backup.dir: "},
		{with("backup: {dir: /var/log/kube-audit/backups}"), "6: spec.backup.dir: "},
		{with("backup: {recipients: [AGE-SECRET-KEY-1]}"), "6: spec.backup.recipients[0]: "},

		{with("certSANS: ['a.*.com']"), "6: spec.certSANS[0]: is not a name"},
		{with("certSANS: [192.0.2.300]"), "6: spec.certSANS[0]: is not a name"},
		{with("controlPlaneEndpoint: https://a:6443"), "6: spec.controlPlaneEndpoint: is a URL"},
		{with("controlPlaneEndpoint: a_b"), "6: spec.controlPlaneEndpoint: is not a name"},
		{with("dataRoot: data"), "6: spec.dataRoot: is not an absolute"},
		{with("dataRoot: /data/../etc"), "6: spec.dataRoot: is not a clean"},
		{with("dataRoot: /my%data"), "6: spec.dataRoot: holds a character"},
		{with("dataRoot: /"), "6: spec.dataRoot: is a system"},
		{with("dataRoot: /tmp/k8s"), "6: spec.dataRoot: is a system"},
		{with("dataRoot: /" + strings.Repeat("a", 64)), "6: spec.dataRoot: is longer"},
	} {
		t.Run(c.want, func(t *testing.T) {
			got := mistakes(t, c.text)
			if len(got) != 1 || !strings.HasPrefix(got[0].String(), "Clusterfile:"+c.want) || got[0].Remedy == "" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAllMistakesComeInLineOrder(t *testing.T) {
	_, err := clusterfile.Parse("site.yaml", []byte(spec(
		"nodes: {ipList: [10.96.0.1]}",
		"dataRoot: data",
		"network: {podCIDR: 10.244.0.1/16}",
	)))
	equal(t, "error", fmt.Sprint(err), strings.Join([]string{
		"site.yaml:4: spec.masters.ipList: the cluster has no master; list at least one address",
		"site.yaml:6: spec.nodes.ipList[0]: 10.96.0.1 is inside the default svcCIDR 10.96.0.0/22; set spec.network.svcCIDR to a range that no host uses",
		"site.yaml:7: spec.dataRoot: is not an absolute path; start it with /, as in /data",
		"site.yaml:8: spec.network.podCIDR: 10.244.0.1/16 has host bits set; did you mean 10.244.0.0/16?",
	}, "\n"))
}
