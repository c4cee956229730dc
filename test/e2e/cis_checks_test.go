//go:build e2e && chaos

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/test/lab"
)

// This file judges hosts as kube-bench does by its benchmark cis-2.0, in sections 1 to 4. It leaves out the checks that only a person
// can make, and 4.1.3 and 4.1.4, as kube-proxy has no kubeconfig on the host. 1.1.9 and 1.1.10 look at the pod network's own file.

// manualChecks are those for which the benchmark only warns.
var manualChecks = strings.Fields(`1.1.9 1.1.10 1.1.20 1.1.21 1.2.1 1.2.3 1.2.9 1.2.11 1.2.27 1.2.28 1.2.29 1.3.1 2.7 3.2.1
	4.1.7 4.1.8 4.2.4 4.2.5 4.2.7 4.2.8 4.2.9 4.2.11 4.2.12 4.2.13 4.2.14`)

// verdicts says, by a check's number, whether it passes.
type verdicts map[string]bool

// options are a process's flags, or the kubelet's fields by their paths.
type options map[string]string

func optionsOf(t *testing.T, h *lab.Host, program string) options {
	t.Helper()
	found := options{}
	// The kernel keeps 15 characters of a process's name.
	for _, arg := range strings.Fields(sh(t, h, `tr '\0' ' ' <"/proc/$(pgrep -x "$1")/cmdline"`, program[:min(len(program), 15)])) {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		found[name] = value
	}
	return found
}

func (o options) set(names ...string) bool {
	return lists.All(names, func(name string) bool { return o[name] != "" })
}

func (o options) has(name, item string) bool { return strings.Contains(o[name], item) }

func (o options) unsetOr(name, value string) bool { return !o.set(name) || o[name] == value }

func (o options) atLeast(name string, least int) bool {
	n, err := strconv.Atoi(o[name])
	return err == nil && n >= least
}

// strongCiphers allows only ECDHE with GCM or ChaCha20.
func (o options) strongCiphers(name string) bool {
	return lists.All(strings.Split(o[name], ","), func(suite string) bool {
		return strings.HasPrefix(suite, "TLS_ECDHE_") && (strings.Contains(suite, "_GCM_") || strings.HasSuffix(suite, "_CHACHA20_POLY1305"))
	})
}

func (o options) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			o.addFields(path+"."+name, inner)
		}
	case []any:
		o[path] = strings.Join(lists.Map(value, func(item any) string { return fmt.Sprint(item) }), ",")
	default:
		o[path] = fmt.Sprint(value)
	}
}

// fileCheck names the check of some files' mode and that of their owner. Either may be empty.
type fileCheck struct {
	mode, owner string
	// find has the arguments by which that program lists the files.
	find      string
	mostMode  uint64
	wantOwner string
}

func (v verdicts) judgeFiles(t *testing.T, h *lab.Host, checks ...fileCheck) {
	t.Helper()
	for _, c := range checks {
		lines := strings.Split(sh(t, h, "find "+c.find+` -printf '%m %u:%g\n'`), "\n")
		v[c.mode] = lists.All(lines, func(line string) bool {
			text, _, _ := strings.Cut(line, " ")
			mode, err := strconv.ParseUint(text, 8, 32)
			return err == nil && mode&^c.mostMode == 0
		})
		v[c.owner] = lists.All(lines, func(line string) bool { return strings.HasSuffix(line, " "+c.wantOwner) })
	}
	delete(v, "")
}

const rootOwns = "root:root"

func judgeMaster(t *testing.T, h *lab.Host) verdicts {
	t.Helper()
	api, controllers := optionsOf(t, h, plan.APIServerPod), optionsOf(t, h, plan.ControllerManagerPod)
	scheduler, etcd := optionsOf(t, h, plan.SchedulerPod), optionsOf(t, h, plan.EtcdPod)
	const enabled, disabled, modes = "enable-admission-plugins", "disable-admission-plugins", "authorization-mode"
	// The benchmark takes the line after this word for the first provider.
	provider := sh(t, h, `grep -A1 providers: "$1" | tail -n 1 | tr -cd a-z`, api["encryption-provider-config"])
	v := verdicts{
		"1.2.1":  api["anonymous-auth"] == "false",
		"1.2.2":  !api.set("token-auth-file"),
		"1.2.3":  api.has(enabled, "DenyServiceExternalIPs"),
		"1.2.4":  api.set("kubelet-client-certificate", "kubelet-client-key"),
		"1.2.5":  api.set("kubelet-certificate-authority"),
		"1.2.6":  api.set(modes) && !api.has(modes, "AlwaysAllow"),
		"1.2.7":  api.has(modes, "Node"),
		"1.2.8":  api.has(modes, "RBAC"),
		"1.2.9":  api.has(enabled, "EventRateLimit"),
		"1.2.10": !api.has(enabled, "AlwaysAdmit"),
		"1.2.11": api.has(enabled, "AlwaysPullImages"),
		"1.2.12": !api.has(disabled, "ServiceAccount"),
		"1.2.13": !api.has(disabled, "NamespaceLifecycle"),
		"1.2.14": api.has(enabled, "NodeRestriction"),
		"1.2.15": api["profiling"] == "false",
		"1.2.16": api.set("audit-log-path"),
		"1.2.17": api.atLeast("audit-log-maxage", 30),
		"1.2.18": api.atLeast("audit-log-maxbackup", 10),
		"1.2.19": api.atLeast("audit-log-maxsize", 100),
		"1.2.21": api.unsetOr("service-account-lookup", "true"),
		"1.2.22": api.set("service-account-key-file"),
		"1.2.23": api.set("etcd-certfile", "etcd-keyfile"),
		"1.2.24": api.set("tls-cert-file", "tls-private-key-file"),
		"1.2.25": api.set("client-ca-file"),
		"1.2.26": api.set("etcd-cafile"),
		"1.2.27": api.set("encryption-provider-config"),
		"1.2.28": slices.Contains([]string{"aescbc", "kms", "secretbox"}, provider),
		"1.2.29": api.strongCiphers("tls-cipher-suites"),
		"1.2.30": api["service-account-extend-token-expiration"] == "false",
		"1.3.1":  controllers.set("terminated-pod-gc-threshold"),
		"1.3.2":  controllers["profiling"] == "false",
		"1.3.3":  controllers["use-service-account-credentials"] == "true",
		"1.3.4":  controllers.set("service-account-private-key-file"),
		"1.3.5":  controllers.set("root-ca-file"),
		"1.3.6":  !controllers.has("feature-gates", "RotateKubeletServerCertificate=false"),
		"1.3.7":  controllers.unsetOr("bind-address", "127.0.0.1"),
		"1.4.1":  scheduler["profiling"] == "false",
		"1.4.2":  scheduler.unsetOr("bind-address", "127.0.0.1"),
		"2.1":    etcd.set("cert-file", "key-file"),
		"2.2":    etcd["client-cert-auth"] == "true",
		"2.3":    etcd.unsetOr("auto-tls", "false"),
		"2.4":    etcd.set("peer-cert-file", "peer-key-file"),
		"2.5":    etcd["peer-client-cert-auth"] == "true",
		"2.6":    etcd.unsetOr("peer-auto-tls", "false"),
		"2.7":    etcd.set("trusted-ca-file"),
		"3.2.1":  api.set("audit-policy-file"),
	}
	const manifests = plan.KubernetesDir + "/manifests/"
	v.judgeFiles(t, h,
		fileCheck{"1.1.1", "1.1.2", manifests + "kube-apiserver.yaml", 0o600, rootOwns},
		fileCheck{"1.1.3", "1.1.4", manifests + "kube-controller-manager.yaml", 0o600, rootOwns},
		fileCheck{"1.1.5", "1.1.6", manifests + "kube-scheduler.yaml", 0o600, rootOwns},
		fileCheck{"1.1.7", "1.1.8", manifests + "etcd.yaml", 0o600, rootOwns},
		fileCheck{"1.1.9", "1.1.10", "/etc/cni/net.d -type f", 0o600, rootOwns},
		fileCheck{"1.1.11", "1.1.12", etcd["data-dir"] + " -maxdepth 0", 0o700, "etcd:etcd"},
		fileCheck{"1.1.13", "1.1.14", plan.KubernetesDir + "/*admin.conf", 0o600, rootOwns},
		fileCheck{"1.1.15", "1.1.16", plan.KubernetesDir + "/scheduler.conf", 0o600, rootOwns},
		fileCheck{"1.1.17", "1.1.18", plan.KubernetesDir + "/controller-manager.conf", 0o600, rootOwns},
		fileCheck{"", "1.1.19", plan.PKIDir, 0, rootOwns},
		fileCheck{"1.1.20", "", plan.PKIDir + " -name '*.crt'", 0o644, ""},
		fileCheck{"1.1.21", "", plan.PKIDir + " -name '*.key'", 0o600, ""},
	)
	maps.Copy(v, judgeNode(t, h))
	return v
}

func judgeNode(t *testing.T, h *lab.Host) verdicts {
	t.Helper()
	kubelet := optionsOf(t, h, "kubelet")
	var config map[string]any
	check(t, yaml.Unmarshal([]byte(sh(t, h, `cat "$1"`, kubelet["config"])), &config))
	kubelet.addFields("", config)
	v := verdicts{
		"4.2.1":  kubelet[".authentication.anonymous.enabled"] == "false",
		"4.2.2":  kubelet.set(".authorization.mode") && !kubelet.has(".authorization.mode", "AlwaysAllow"),
		"4.2.3":  kubelet.set(".authentication.x509.clientCAFile"),
		"4.2.4":  kubelet.unsetOr(".readOnlyPort", "0"),
		"4.2.5":  kubelet[".streamingConnectionIdleTimeout"] != "0",
		"4.2.6":  kubelet.unsetOr(".makeIPTablesUtilChains", "true"),
		"4.2.7":  !kubelet.set("hostname-override"),
		"4.2.8":  !kubelet.set(".eventRecordQPS") || kubelet.atLeast(".eventRecordQPS", 0),
		"4.2.9":  kubelet.set(".tlsCertFile", ".tlsPrivateKeyFile"),
		"4.2.10": kubelet.unsetOr(".rotateCertificates", "true") && kubelet.unsetOr("rotate-certificates", "true"),
		"4.2.11": kubelet.unsetOr(".featureGates.RotateKubeletServerCertificate", "true"),
		"4.2.12": kubelet.strongCiphers(".tlsCipherSuites"),
		"4.2.13": kubelet.set(".podPidsLimit"),
		"4.2.14": kubelet.set(".seccompDefault"),
		// The socket itself tells, wherever kube-proxy has its settings.
		"4.3.1": sh(t, h, "ss -Hltn sport = 10249 | awk '{ print $4 }'") == "127.0.0.1:10249",
	}
	v.judgeFiles(t, h,
		fileCheck{"4.1.1", "4.1.2", "/etc/systemd/system/kubelet.service", 0o600, rootOwns},
		fileCheck{"4.1.5", "4.1.6", kubelet["kubeconfig"], 0o600, rootOwns},
		fileCheck{"4.1.7", "4.1.8", kubelet[".authentication.x509.clientCAFile"], 0o644, rootOwns},
		fileCheck{"4.1.9", "4.1.10", kubelet["config"], 0o600, rootOwns},
	)
	return v
}

// wantRemaining takes the numbers of the checks that do not pass on a master. A worker has those of section 4.
func (s *site) wantRemaining(t *testing.T, numbers string) {
	t.Helper()
	for h, v := range map[*lab.Host]verdicts{s.masters[0]: judgeMaster(t, s.masters[0]), s.workers[0]: judgeNode(t, s.workers[0])} {
		all := slices.Sorted(maps.Keys(v))
		remaining := lists.Filter(all, func(number string) bool { return !v[number] })
		automated, failed := len(lists.Without(all, manualChecks...)), len(lists.Without(remaining, manualChecks...))
		t.Logf("%s passes %d of %d automated checks and %d of %d manual ones; %s remain",
			h.Name, automated-failed, automated, len(all)-len(remaining)-automated+failed, len(all)-automated, remaining)
		want := lists.Filter(all, func(number string) bool { return slices.Contains(strings.Fields(numbers), number) })
		if !slices.Equal(remaining, want) {
			t.Errorf("%s: want %s to remain", h.Name, want)
		}
	}
}
