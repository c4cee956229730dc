package clusterfile_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/planner"
)

type file = *clusterfile.File

// outcome is what a file is to give: a warning that begins with each of warnings, and what shows prints as want.
type outcome struct {
	warnings []string
	shows    func(file) any
	want     string
}

func (o outcome) check(t *testing.T, f file, warnings []clusterfile.Problem) {
	t.Helper()
	for _, want := range o.warnings {
		wantProblem(t, warnings, want)
	}
	if o.shows != nil {
		equal(t, "result", fmt.Sprint(o.shows(f)), o.want)
	}
}

func warns(warnings ...string) outcome { return outcome{warnings: warnings} }

func gives(shows func(file) any, want string, warnings ...string) outcome {
	return outcome{warnings, shows, want}
}

func podCIDR(f file) any    { return f.Network.PodRanges() }
func dataRoot(f file) any   { return f.DataRoot }
func drain(f file) any      { return []int{f.Upgrade.Drain.GracePeriod, f.Upgrade.Drain.Timeout} }
func backups(f file) any    { return []any{f.Backup.Interval, f.Backup.Retention} }
func apiVolumes(f file) any { return f.Kubernetes.APIServer.Volumes }
func objections(f file) any { return len(f.Objections) }
func size(f file) any       { return fmt.Sprint(f.Masters.Count, "+", f.Workers(), " ", f.Image) }

func flags(f file) any {
	k := f.Kubernetes
	return []any{k.APIServer.Args, k.ControllerManager.Args, k.Kubelet.Args}
}

func logins(f file) (all any) {
	var each []string
	for _, r := range f.Registries {
		each = append(each, r.Username+"@"+r.Host)
	}
	return each
}

func ofHosts(field func(clusterfile.Host) any) func(file) any {
	return func(f file) any {
		var all []any
		for _, h := range f.Hosts {
			all = append(all, field(h))
		}
		return all
	}
}

var (
	labels   = ofHosts(func(h clusterfile.Host) any { return h.Labels })
	taints   = ofHosts(func(h clusterfile.Host) any { return len(h.Taints) })
	internal = ofHosts(func(h clusterfile.Host) any { return h.InternalAddress.IsValid() })
)

const noFlags = "[map[] map[] map[]]"

func TestTheFilesThatPeopleMoveWith(t *testing.T) {
	const api = "services.kube-api.extra_args."
	outcomes := map[string]outcome{
		"gke-real-shape.yaml": gives(size, "1+4 kubernetes:v1.33.4"),
		"rke-breaking-flags.yml": gives(flags, noFlags,
			"7: "+api+"feature-gates: is left out, as it names VolumeSnapshotDataSource", "8: "+api+"anonymous-auth: is left out",
			"11: services.kubelet.extra_args.network-plugin: is left out", "12: addons: holds an object of extensions/v1beta1"),
		"rke-grace-zero.yml":    gives(drain, "[0 120]"),
		"rke-internal-name.yml": gives(internal, "[false]"),
		"rke-no-nodes.yml":      warns("2: nodes: the file has no nodes"),
		"rke-nodelocal-old.yml": gives(func(f file) any { return f.DNS.NodeLocal.IsValid() }, "false",
			"6: dns.nodelocal.ip_address: is left out: dns.nodeLocal needs Kubernetes 1.22"),
		"rke-old-image.yml": gives(
			func(f file) any { return f.Kubernetes.SystemImages.CoreDNS },
			"",
			"5: system_images.coredns: is left out",
		),
		"rke-own-paths.yml":      gives(flags, noFlags, "7: services.kube-controller", "8: services.kube-controller", "11: "+api),
		"rke-own-taint.yml":      gives(taints, "[1 0 0]"),
		"rke-retention.yml":      gives(backups, "[5m0s 1000]", "5: services.etcd.retention: asks for more than the limit"),
		"rke-role-label.yml":     gives(labels, "[map[node-role.kubernetes.io/worker:true]]"),
		"rke-same-registry.yml":  gives(logins, "[ops@registry.example.com]"),
		"rke-trailing-slash.yml": gives(dataRoot, "/opt/rke"),
		"rke-unmounted-file.yml": gives(apiVolumes, "[{extra-1 /etc/kubernetes-files/shop-audit.yaml /etc/kubernetes/shop-audit.yaml true File}]",
			"7: "+api+"audit-policy-file: names a file of yours"),
		"sealer-audit-policy.yaml":  warns("14: apiServer.extraArgs.audit-policy-file: names a file that sealer copied"),
		"sealer-dual-stack.yaml":    gives(podCIDR, "10.244.0.0/16,2001:db8:1::/112"),
		"sealer-folded-labels.yaml": gives(labels, "[map[disk:fast] map[disk:slow]]", "16: spec.data: has several hosts on one line"),
		"sealer-kubeadmconfig.yaml": gives(podCIDR, "10.244.0.0/16"),
		"sealer-no-taints.yaml":     gives(func(f file) any { return f.MastersSchedulable }, "true"),
		"sealer-old-flags.yaml": gives(objections, "2", "14: apiServer.extraArgs.feature-gates: names TTLAfterFinished",
			"17: controllerManager.extraArgs.experimental-cluster-signing-duration: is no flag"),
		"sealer-script-no-host.yaml": warns("17: spec.data: runs on no host"),
		"sealer-stale-label.yaml":    gives(labels, "[map[disk:fast]]", "18: spec.data: names an address that is no host's"),
		"sealer-template.yaml":       gives(podCIDR, "10.244.0.0/16"),
		"sealer-upper-hostname.yaml": gives(ofHosts(func(h clusterfile.Host) any { return h.NodeName }), "[shop-m1 shop-n1]"),
		"validate-version.yaml":      warns("6: spec.image: cannot be built"),
	}
	entries, err := os.ReadDir("testdata/moving")
	equal(t, "files", []any{len(entries), err}, []any{len(outcomes), nil})
	for name, want := range outcomes {
		t.Run(name, func(t *testing.T) {
			text := read(t, "testdata/moving/"+name)
			switch {
			case name == "rke-no-nodes.yml":
				_, _, err := clusterfile.Convert(name, []byte(text), clusterfile.ConvertOptions{Installable: anyVersion})
				invalid, _ := errors.AsType[*clusterfile.InvalidError](err)
				want.check(t, nil, invalid.Problems)
			case strings.HasPrefix(name, "rke-"), strings.HasPrefix(name, "gke-"):
				f, warnings := convert(t, text, clusterfile.ConvertOptions{})
				want.check(t, f, warnings)
			default:
				f, err := clusterfile.Validate(name, []byte(text), func(version string) error {
					return map[string]error{"v1.16.6": errors.New("too old")}[version]
				})
				if err != nil {
					t.Fatal(err)
				}
				want.check(t, f, f.Warnings)
				equal(t, "warnings", len(f.Warnings), len(want.warnings))
			}
		})
	}
}

func TestWhatRKETookConverts(t *testing.T) {
	node := func(fields string) string {
		return "nodes: [{address: ' 192.0.2.1 ', role: [controlplane, etcd], " + fields + "}]"
	}
	api := func(fields string) string { return oneNode + "services: {kube-api: {" + fields + "}}" }
	for text, want := range map[string]outcome{
		node("internal_address: one.example.com"):                                    gives(internal, "[false]", "1: nodes[0].internal_address: is left out"),
		node("taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoSchedule}]"): gives(taints, "[1]"),
		oneNode + "services: {kube-controller: {cluster_cidr: 10.1.0.0/25}}":         gives(podCIDR, "10.42.0.0/16", "2: services"),
		oneNode + "prefix_path: /var":                                                gives(dataRoot, "", "2: prefix_path: is left out"),
		oneNode + "private_registries: [{url: a, user: b}]":                          gives(logins, "[@a]", "2: private_registries[0]: loses its login"),
		oneNode + "private_registries: [{url: a}, {url: a/b, user: c, password: d}, {url: a/e, user: f, password: g}]": gives(
			logins, "[c@a]", "2: private_registries[2]: loses its login"),
		oneNode + "upgrade_strategy: {node_drain_input: {grace_period: -5, timeout: 0}}":                  gives(drain, "[-1 86400]", "2: upgrade_strategy"),
		oneNode + "services: {etcd: {backup_config: {retention: 5000}}}":                                  gives(backups, "[12h0m0s 1000]", "2: services.etcd"),
		oneNode + "services: {etcd: {creation: 30s, retention: 1h}}":                                      gives(backups, "[1m0s 60]", "2: services.etcd.creation"),
		oneNode + "services: {kube-controller: {extra_args: {cluster-cidr: '10.1.0.1/16,fd00::/48'}}}":    gives(podCIDR, "10.1.0.0/16,fd00::/48", "2: services"),
		oneNode + "services: {kubelet: {extra_args: {container-runtime-endpoint: /run/dockershim.sock}}}": gives(flags, noFlags, "2: services"),
		oneNode + "addons: \"# none\\n---\\n\"\naddons_include: [a, a]":                                   gives(func(f file) any { return len(f.Manifests) }, "1"),
		oneNode + "authentication: {sans: [a_b, ' c ']}":                                                  gives(func(f file) any { return f.CertSANs }, "[c]", "2: authentication"),
		api("audit_log: {enabled: true, configuration: {max_age: 0}}"):                                    gives(flags, "[map[audit-log-maxage:0] map[] map[]]"),
		api("extra_binds: ['/a:/var/log/kube-audit', 'named:/b'], extra_env: [BARE]"):                     gives(apiVolumes, "[]", "2: services.kube-api.extra_env"),
		api("extra_binds: ['/a:/etc/kubernetes/a'], extra_args: {oidc-ca-file: /etc/kubernetes/a/b}"):     gives(apiVolumes, "[{extra-1 /a /etc/kubernetes/a false }]"),
		api("extra_args: {oidc-ca-file: /srv/ca.pem}"):                                                    warns("2: services.kube-api.extra_args.oidc-ca-file: names a file that the pod cannot see"),
		api("extra_args: {enable-admission-plugins: 'NodeRestriction,PodSecurityPolicy'}"): gives(
			flags, "[map[enable-admission-plugins:NodeRestriction] map[] map[]]", "2: services.kube-api.extra_args.enable-admission-plugins: loses an item"),
		api("extra_args: {insecure-port: 0}") + "\nkubernetes_version: v1.20.15-rancher1-1": gives(flags, "[map[insecure-port:0] map[] map[]]"),
	} {
		t.Run(text, func(t *testing.T) {
			f, warnings := convert(t, text, clusterfile.ConvertOptions{})
			want.check(t, f, warnings)
		})
	}
}

func TestWhatIsPlainIsRead(t *testing.T) {
	document := func(env, text string) string { return with("env: ['"+env+"']") + "---\n" + text }
	script := func(name, action, more string) string {
		return fmt.Sprintf("---\nkind: Plugin\nmetadata: {name: %s}\nspec: {type: SHELL, action: %s, data: ls, %s}\n", name, action, more)
	}
	names := func(f file) any {
		var all []string
		for _, s := range f.Scripts {
			all = append(all, s.Name)
		}
		return all
	}
	addresses := ofHosts(func(h clusterfile.Host) any { return h.Address })
	for text, want := range map[string]outcome{
		with("nodes: {ipList: [' 192.0.2.2 ', ~, '']}", "certSANS: [~]", "manifests: ['']"): gives(addresses, "[192.0.2.1 192.0.2.2]"),
		with("nodes: {count: 3, ipList: [a]}"):                                              gives(addresses, "[192.0.2.1 a]", "6: spec.nodes.count: is 3"),
		document("A=x: y", "kind: ClusterConfiguration\napiServer: {extraArgs: {oidc-client-id: '{{ .A }}/{{.A}}'}}"): gives(
			flags, "[map[oidc-client-id:x: y/x: y] map[] map[]]"),
		document("A=b", "kind: ClusterConfiguration\napiServer: {extraArgs: {oidc-client-id: '{{ .B }}'}}"): warns("10: holds a {{ .NAME }}"),
		document("A=b", "kind: Plugin\nspec: {type: LABEL, data: '192.0.2.1 a={{ .A }} # why'}"):            gives(labels, "[map[a:b]]"),
		document("A=b", "kind: ClusterConfiguration\nnetworking: {podSubnet: 'fd00::/48,10.1.0.0/16'}"):     gives(podCIDR, "10.1.0.0/16,fd00::/48", "10: networking"),
		document("A=b", "kind: KubeadmConfig\nspec: {clusterDomain: a.test, maxPods: 7, mode: ipvs}"): gives(
			func(f file) any {
				return []any{f.DNS.Domain, string(f.Kubernetes.Kubeadm.Kubelet["maxPods"]), f.Network.ProxyMode}
			}, "[a.test 7 ipvs]"),
		document("A=b", "kind: KubeletConfiguration\nfeatureGates: {DynamicKubeletConfig: true}"): gives(objections, "1", "10: featureGates"),
		document("A=b", "kind: ClusterConfiguration\nfeatureGates: {IPv6DualStack: true}"):        gives(objections, "1", "10: featureGates"),
		with() + script("b", "pre-init-host", "scope: master") + script("z", "PreInit", "") + script("z", "PreInit", "") +
			script("a", "pre-init-host", "scope: master") + script("z", "PreInit", ""): gives(names, "[b z z-2 a z-3]"),
		with() + script("a", "PreInit", "on: 192.0.2.9"):    warns("10: spec.data: runs on no host"),
		with() + script("a", "PostInstall", "on: disk=ssd"): warns("10: spec.data: runs on no host"),
		with() + script("a", "PreClean", "on: 192.0.2.9"):   warns(),
		with("registries: [{host: a/hub/, mirrorFor: [docker.io]}, {host: a/quay, mirrorFor: [quay.io]}]"): gives(
			func(f file) any { return f.Registries[0].Path + " " + f.Registries[1].Path }, "hub quay"),
	} {
		t.Run(text, func(t *testing.T) {
			f := parse(t, text)
			want.check(t, f, f.Warnings)
			equal(t, fmt.Sprint(f.Warnings), len(f.Warnings), len(want.warnings))
		})
	}
}

func TestOnlyUpstreamsNameMakesADeadSettingAMistake(t *testing.T) {
	text := with("kubernetes: {kubelet: {extraArgs: {network-plugin: cni}}}")
	for image, want := range map[string][2]int{
		"kubernetes:v1.34.3": {1, 1}, "hub.example.com/kubernetes:v1-34-3-acme": {1, 0}, "acme:v1.34.3": {}, "kubernetes:v1.23.1": {},
	} {
		f := parse(t, strings.Replace(text, "kubernetes:v1.34.3", image, 1))
		equal(t, image, [2]int{len(f.Warnings), len(f.Objections)}, want)
	}
}

func TestAFileWarnsOfWhatThePlannerFindsTooNew(t *testing.T) {
	for _, text := range []string{
		with("dns: {nodeLocal: {ipAddress: 169.254.20.10}}"), with("network: {proxyMode: nftables}"),
		with("kubernetes: {apiServer: {podSecurity: baseline}}"), with() + "---\nkind: ClusterConfiguration\nencryptionAlgorithm: RSA-4096",
	} {
		for minor := 19; minor <= 37; minor++ {
			version := fmt.Sprintf("v1.%d.0", minor)
			f := parse(t, strings.Replace(text, "v1.34.3", version, 1))
			err := planner.CheckImage(plan.Spec{Settings: f.Settings, Network: f.Network, Image: plan.Image{Digest: "d", Kubernetes: version}})
			equal(t, version+text, len(f.Warnings) > 0, err != nil)
		}
	}
}

func TestTheClusterOfGKEsAPI(t *testing.T) {
	const text = `resources:
- name: shop
  type: gcp-types/container-v1beta1:projects.locations.clusters
  properties:
    parent: projects/acme/locations/europe-west1
    cluster:
      initialClusterVersion: 1.33.4-gke.100
      locations: [europe-west1-b, europe-west1-c]
      clusterIpv4Cidr: 10.8.0.0/14
      loggingService: none
      addonsConfig: {httpLoadBalancing: {disabled: true}}
      networkPolicy: {enabled: true}
      maintenancePolicy: {window: {dailyMaintenanceWindow: {startTime: '03:00'}}}
      nodePools:
      - name: main
        initial_node_count: 1
        autoscaling: {enabled: true, minNodeCount: 1, maxNodeCount: 3}
        management: {autoUpgrade: true, autoRepair: false}
- name: gpus
  type: gcp-types/container-v1beta1:projects.locations.clusters.nodePools
  properties:
    nodePool:
      initialNodeCount: 1
      locations: [europe-west1-b]
      config: {machineType: a2, labels: {gpu: a100}, taints: [{key: gpu, value: present, effect: NO_SCHEDULE}]}
`
	const image = "registry.example.com/kubernetes:v1.33.4"
	got, warnings := convert(t, text, clusterfile.ConvertOptions{Image: image})
	want := parse(t, strings.Replace(spec(
		"provider: CONTAINER", "masters: {count: 3}", "nodes: {count: 0}", "network: {podCIDR: 10.8.0.0/14}",
		"management: {autoRepair: false, autoUpgrade: true, maintenanceWindow: {start: '03:00'}}", "addons: {metricsServer: {enabled: true}}",
		"pools: [{name: main, count: 2}, {name: p2, count: 1, labels: {gpu: a100}, taints: ['gpu=present:NoSchedule']}]",
	), "c}\nspec:\n  image: kubernetes:v1.34.3", "shop}\nspec:\n  image: "+image, 1))
	equal(t, "file", got, want)
	wantProblem(t, warnings, "25: resources[1].properties.nodePool.config.machineType: is left out")

	got, _ = convert(t, text, clusterfile.ConvertOptions{Provider: clusterfile.AliCloud})
	equal(t, "limits", []int{got.Cloud.Scale.Min, got.Cloud.Scale.Max, got.PoolNamed("p1").Count}, []int{2, 6, 1})
	got, _ = convert(t, text, clusterfile.ConvertOptions{Provider: clusterfile.BareMetal})
	equal(t, "labels", got.Hosts[5].Labels, map[string]string{"gpu": "a100"})

	for text, want := range map[string]string{
		"{zone: us-east1-b, cluster: {initial_node_count: 2, node_config: {machine_type: n1}}}":                "1+2",
		"{name: a, location: us-east1, nodePools: [{initialNodeCount: 2}]}":                                    "3+6",
		"resources: [{name: a, type: gke.py, properties: {region: us-east1, cluster: {initialNodeCount: 1}}}]": "3+3",
	} {
		got, _ := convert(t, text, clusterfile.ConvertOptions{Image: "a"})
		equal(t, text, size(got), any(want+" a"))
	}
}

func TestVariablesChangeNeitherAScriptNorItsName(t *testing.T) {
	head := with("env: ['Site=north; reboot', Type=SHELL]") + "---\nkind: Plugin\n"
	f := parse(t, head+"metadata: {name: 'format-{{ .Site }}'}\nspec: {type: SHELL, action: PreInit, data: ls}")
	equal(t, "the name by which hosts know that it ran", f.Scripts[0].Name, "format-{{ .Site }}")
	f = parse(t, head+"spec: {type: '{{ .Type }}', action: PreInit, data: 'echo {{ .Site }}'}")
	equal(t, "a script whose type is a variable", f.Scripts[0].Text, "echo {{ .Site }}")
}

func TestAnEmptyRecipientDoesNotTurnEncryptionOff(t *testing.T) {
	for _, list := range []string{"['']", "[~]"} {
		_, err := clusterfile.Parse("Clusterfile", []byte(with("backup: {recipients: "+list+"}")))
		invalid, refused := errors.AsType[*clusterfile.InvalidError](err)
		if !refused {
			t.Fatalf("%s gives %v", list, err)
		}
		wantProblem(t, invalid.Problems, "6: spec.backup.recipients: has an empty item")
	}
}

func TestAProtectionInAFileOfRKEsIsNotSaidToBeReplaced(t *testing.T) {
	for _, flag := range []string{
		"admission-control-config-file: /etc/kubernetes/admission.yaml",
		"authentication-token-webhook-config-file: /etc/kubernetes/kube-api-authn-webhook.yaml",
	} {
		f, _ := convert(t, oneNode+"services: {kube-api: {extra_args: {"+flag+"}}}", clusterfile.ConvertOptions{})
		equal(t, flag, []int{len(f.Kubernetes.APIServer.Args), len(f.Kubernetes.APIServer.Volumes)}, []int{1, 1})
	}
}
