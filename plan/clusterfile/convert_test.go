package clusterfile_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func anyVersion(string) error { return nil }

// convert also sees that the result is valid, and that each warning is a comment in it.
func convert(t *testing.T, text string, options clusterfile.ConvertOptions) (*clusterfile.File, []clusterfile.Problem) {
	t.Helper()
	options.Installable = anyVersion
	converted, warnings, err := clusterfile.Convert("in", []byte(text), options)
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	for _, w := range warnings {
		if !strings.Contains(string(converted), w.Field+": "+w.Message) {
			t.Errorf("%s is not in\n%s", w, converted)
		}
	}
	f := parse(t, string(converted))
	f.Warnings, f.PluginChosen = nil, false
	return f, warnings
}

func named(t *testing.T, name, image string, lines ...string) *clusterfile.File {
	f := parse(t, spec(lines...))
	f.Name, f.Image, f.Warnings = name, image, nil
	return f
}

func TestRKE(t *testing.T) {
	want := named(
		t,
		"site-one-prod",
		"kubernetes:v1.33.4",
		"ssh: {user: ops, bastion: {address: jump.example.com, port: 2200, user: me, pk: keys/site}}",
		"dataRoot: /opt/rke",
		"masters: {ipList: [192.0.2.1-192.0.2.3], schedulable: true}",
		"nodes: {ipList: ['192.0.2.4:2222']}",
		"hostOverrides:",
		"- {address: 192.0.2.1, ssh: {pk: keys/site}, nodeName: first, internalAddress: 198.51.100.1, labels: &master {node-role.kubernetes.io/controlplane: 'true', node-role.kubernetes.io/etcd: 'true'}, taints: ['node-role.kubernetes.io/control-plane:NoSchedule']}",
		"- {address: 192.0.2.2, ssh: {pk: keys/site}, labels: {<<: [*master, &worker {node-role.kubernetes.io/worker: 'true'}]}}",
		"- {address: 192.0.2.3, ssh: {pk: keys/third}, labels: {<<: [*master, *worker]}}",
		"- {address: 192.0.2.4, ssh: {pk: keys/site}, labels: {<<: *worker, tier: '1.10'}, taints: ['db=true:NoSchedule']}",
		"network: {podCIDR: 10.42.0.0/16, svcCIDR: 10.50.0.0/16, mtu: 1400, proxyMode: nftables}",
		"certSANS: [api.example.com]",
		"registries: [{host: hub.example.com, username: robot, password: '000123'}]",
		"kubernetes:",
		"  apiServer: {auditLog: true, encryptSecrets: true, extraVolumes: ['/srv/a:/a:ro'],",
		"    extraArgs: {service-node-port-range: 30000-30100, enable-admission-plugins: 'NodeRestriction,AlwaysPullImages'}}",
		"  etcd: {extraEnv: [GOGC=50]}",
		"  kubelet: {extraArgs: {max-pods: 250}}",
		"  systemImages: {coredns: 'hub.example.com/dns:1'}",
		"dns: {domain: site.example, upstreams: [192.0.2.53], nodeLocal: {ipAddress: 169.254.20.10}}",
		"addons: {ingress: {enabled: true, nodeSelector: *worker, tolerations: [{key: db, operator: Exists}], updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}",
		"upgrade: {maxUnavailableWorker: 20%, drain: {ignoreDaemonSets: false, timeout: 60}}",
		"backup: {interval: 6h, retention: 14}",
		`manifests: ["apiVersion: v1\nkind: Namespace\nmetadata: {name: acme}\n", more.yaml]`,
	)
	text := read(t, "testdata/cluster.yml")
	got, warnings := convert(t, text, clusterfile.ConvertOptions{})
	equal(t, "file", got, want)
	equal(t, "warnings", fieldsOf(warnings), []string{"cluster_name", "nodes[4]", "system_images", "ingress.provider"})
	wantProblem(t, warnings, "20: nodes[4]: the host 192.0.2.5 is left out")

	camel := regexp.MustCompile(`(_[a-z]|-[a]pi)[a-z_]*:`).
		ReplaceAllStringFunc(strings.NewReplacer(" 1.10", " '1.10'", "000123", "'000123'").Replace(text), func(key string) string {
			return regexp.MustCompile(`[_-].`).ReplaceAllStringFunc(key, func(s string) string { return strings.ToUpper(s[1:]) })
		})
	asJSON, err := yaml.YAMLToJSON([]byte(camel))
	equal(t, "error", err, nil)
	for name, variant := range map[string]string{"camelCase": camel, "JSON": string(asJSON), "as Windows saves it": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		got, _ := convert(t, variant, clusterfile.ConvertOptions{})
		equal(t, name, got, want)
	}
}

const oneNode = "nodes: [{address: 192.0.2.1, user: ops, role: [controlplane, etcd, worker]}]\n"

func TestRKEsDefaultsAreWrittenOut(t *testing.T) {
	got, _ := convert(t, oneNode, clusterfile.ConvertOptions{Image: "acme:1"})
	equal(t, "file", got, named(
		t,
		"local",
		"acme:1",
		oneMaster,
		"ssh: {user: ops, pk: ~/.ssh/id_rsa}",
		"network: {podCIDR: 10.42.0.0/16, svcCIDR: 10.43.0.0/16}",
		"kubernetes: {apiServer: {auditLog: true}}",
		"upgrade: {drain: {enabled: false}}",
		"addons: {ingress: {enabled: true}, metricsServer: {enabled: true}}",
		"backup: {interval: 12h, retention: 6}",
	))
}

func TestRKEsSnapshots(t *testing.T) {
	for etcd, want := range map[string]string{
		"creation: 6h, retention: 25h": "{interval: 6h, retention: 5}",
		"snapshot: false":              "{interval: 0}",
		"snapshot: false, backup_config: {enabled: true, retention: 3}": "{retention: 3}",
		"creation: 1h, backup_config: {enabled: true}":                  "{}",
		"creation: 1h, backup_config: {enabled: false}":                 "{interval: 1h, retention: 72}",
	} {
		got, _ := convert(t, oneNode+"services: {etcd: {"+etcd+"}}", clusterfile.ConvertOptions{})
		equal(t, etcd, got.Backup, parse(t, with("backup: "+want)).Backup)
	}
}

func TestNothingOfRKEsVanishes(t *testing.T) {
	for text, want := range map[string]string{
		"colour: a": "colour: is not a known field, and is left out",
		"services: {kube-api: {pod_security_policy: true}}":                    "services.kube-api.pod_security_policy: becomes podSecurity: baseline",
		"services: {kubelet: {extra_args: {node-ip: 192.0.2.1}}}":              "services.kubelet.extra_args.node-ip: is left out, as it is set by the installer",
		"services: {kubelet: {cluster_dns_server: 10.43.0.11}}":                "services.kubelet.cluster_dns_server: is left out",
		"services: {kube-controller: {cluster_cidr: 'fd00::/48,10.1.0.0/16'}}": "services.kube-controller.cluster_cidr: gets its IPv4 range first",
		"services: {kube_api: {}, kube-api: {}}":                               "services.kube_api: is given again",
		"ingress: {options: {a: b}}":                                           "ingress: these are left out, as they are nginx's settings: options (line 2)",
		"cloud_provider: {name: aws}":                                          "cloud_provider: is left out",
		"authorization: {mode: none}":                                          "authorization.mode: is left out",
		"bastion_host: {address: a, ssh_key: b}":                               "bastion_host.ssh_key: is left out",
	} {
		_, warnings := convert(t, oneNode+text, clusterfile.ConvertOptions{})
		wantProblem(t, warnings, "2: "+want)
	}
}

func TestAMistakeIsReportedWhereItWasTyped(t *testing.T) {
	for text, want := range map[string]string{
		"services: {}\nkubernetes_version: v1.30.1":                                    "1: nodes: the file has no nodes",
		"nodes: [{address: a, role: [worker]}]":                                        "1: nodes: no node has the role controlplane",
		"nodes: [{address: a, role: [controlplan]}]":                                   "1: nodes[0].role[0]: is not a supported value; did you mean controlplane?",
		"nodes:\n- {address: a, role: [controlplane]}\n- {address: a, role: [worker]}": "3: nodes[1].address: the host is listed twice, first at line 2",
		oneNode + "services: {kube-controller: {cluster_cidr: 10.43.0.0/16}}":          "2: services",
		oneNode + "addons: |\n  kind: Pod\n":                                           "2: addons: is not a manifest",
		oneNode + "---\nkind: Pod":                                                     "3: a second document follows",
		"resources: [{name: a, type: disk}]":                                           "1: resources: holds no GKE cluster",
		"zone: a\nautoRepair: sometimes":                                               "2: autoRepair: is neither true nor false",
		"colour: red":                                                                  "1: the file is neither",
		"":                                                                             "1: the file is neither",
	} {
		_, _, err := clusterfile.Convert("in", []byte(text), clusterfile.ConvertOptions{Installable: anyVersion})
		if invalid, ok := errors.AsType[*clusterfile.InvalidError](err); ok {
			wantProblem(t, invalid.Problems, want)
		} else {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

const gke = `resources:
- name: shop
  type: gke_provider_cluster.jinja
  properties:
    apiVersion: v1beta1
    location: europe-west1
    locations: europe-west1-b, europe-west1-c
    imageType: ubuntu_containerd
    autoRepair: true
    autoUpgrade: true
    maintenanceWindowDuration: PT5H
    autoscaling: true
    loggingService: none
    httpLoadBalancing: false
    initialClusterVersion: 1.33.4-gke.1200
    nodeVersion: 1.32.1
`

func TestGKE(t *testing.T) {
	const image = "registry.example.com/kubernetes:v1.33.4"
	got, warnings := convert(t, gke, clusterfile.ConvertOptions{Image: image})
	want := parse(
		t,
		strings.Replace(spec(
			"provider: CONTAINER",
			"masters: {count: 3, osImage: 'ubuntu:24.04'}",
			"nodes: {count: 2, osImage: 'ubuntu:24.04'}",
			"management: {autoUpgrade: true, maintenanceWindow: {duration: 5h}}",
			"addons: {metricsServer: {enabled: true}}",
		), "kubernetes:v1.34.3", image, 1),
	)
	want.Name = "shop"
	equal(t, "file", got, want)
	wantProblem(t, warnings, "12: resources[0].properties.autoscaling: is left out")
	wantProblem(t, warnings, "16: resources[0].properties.nodeVersion: is left out")

	got, warnings = convert(t, gke, clusterfile.ConvertOptions{Provider: clusterfile.BareMetal})
	equal(t, "image and hosts", []any{got.Image, len(got.Hosts), got.AutoUpgrade}, []any{"kubernetes:v1.33.4", 5, false})
	wantProblem(t, warnings, "10: resources[0].properties.autoUpgrade: is left out")

	// Unquoted, this is the number 1.3 to YAML.
	got, _ = convert(t, "zone: us-east1-b\ninitialClusterVersion: 1.30", clusterfile.ConvertOptions{})
	equal(
		t,
		"defaults",
		[]any{got.Image, got.Masters.Count, got.Nodes.Count, got.AutoRepair, len(got.BuiltIns)},
		[]any{"kubernetes:v1.30.0", 1, 1, false, 3},
	)
}
