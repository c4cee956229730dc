package clusterfile_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func hardening(k plan.Kubernetes) string {
	return fmt.Sprintf("%s/%t/%s/%s", k.Profile, k.AuditLog, k.PodSecurity, k.APIServer.Args["enable-admission-plugins"])
}

func TestTheProfileSetsOnlyWhatTheFileLeavesOut(t *testing.T) {
	for api, want := range map[string]string{
		"{}": "cis/true/restricted/",
		"{auditLog: false, podSecurity: privileged}":                          "cis/false//",
		"{podSecurity: baseline}":                                             "cis/true/baseline/",
		"{extraArgs: {audit-log-path: /var/log/kube-audit/other.json}}":       "cis/true/restricted/",
		"{extraArgs: {admission-control-config-file: /etc/ssl/certs/a.yaml}}": "cis/true//",
	} {
		f := parse(t, with("profile: cis", "kubernetes: {apiServer: "+api+"}"))
		equal(t, api, hardening(f.Kubernetes), want)
		equal(t, api+": the warnings", len(f.Warnings), 0)

		spec := plan.Spec{Name: "c", Image: plan.Image{Reference: f.Image}, Network: f.Network, Settings: f.Settings}
		spec.Hosts = []plan.Host{{Address: "192.0.2.1", Role: plan.Master}}
		got, err := clusterfile.Render(spec, f)
		equal(t, api+": the error of get", err, nil)
		equal(t, api+": what get prints", hardening(parse(t, string(got)).Kubernetes), want)
	}
	equal(t, "no profile", hardening(parse(t, with("profile: none")).Kubernetes), "/false//")
}

func TestAnUnknownProfileIsRefused(t *testing.T) {
	_, err := clusterfile.Parse("in", []byte(with("profile: cis-1.23")))
	if err == nil || !strings.Contains(err.Error(), "spec.profile: is not a supported value") {
		t.Errorf("got %v", err)
	}
}

// namedFile gives, as JSON, the masters' file that a flag of the API server names.
func namedFile(t *testing.T, f *clusterfile.File, flag string) string {
	t.Helper()
	i := slices.IndexFunc(f.Files, func(file plan.File) bool { return file.Path == f.Kubernetes.APIServer.Args[flag] })
	if i < 0 {
		return ""
	}
	equal(t, "the roles that get it", f.Files[i].Roles, []plan.Role{plan.Master})
	text, err := yaml.YAMLToJSON(f.Files[i].Content)
	equal(t, "the error of reading it", err, nil)
	return string(text)
}

func TestConvertCarriesRKEsHardeningOver(t *testing.T) {
	const (
		etcdUser   = "etcd: {uid: 52034, gid: 52034}, "
		limited    = "event_rate_limit: {enabled: true}"
		usualLimit = `"limits":[{"burst":20000,"qps":5000,"type":"Server"}]`
		withLimit  = "NodeRestriction,EventRateLimit"
	)
	inline := func(namespaces string) string {
		return "admission_configuration: {plugins: [{name: PodSecurity, configuration: " +
			"{defaults: {enforce: restricted, enforce-version: v1.30}, exemptions: {usernames: [], namespaces: [" + namespaces + "]}}}]}"
	}
	for services, want := range map[string]struct {
		settings, warning string
		file              []string
	}{
		etcdUser + "kubelet: {generate_serving_certificate: true}":                       {settings: "cis/true//", warning: "becomes profile: cis"},
		etcdUser + "kube-api: {" + limited + ", pod_security_configuration: restricted}": {settings: "cis/true/restricted/" + withLimit},
		etcdUser + "kube-api: {" + limited + ", pod_security_policy: true}":              {settings: "cis/true/baseline/" + withLimit},
		etcdUser + "kube-api: {" + limited + ", " + inline("kube-system, storage") + "}": {
			settings: "cis/true//" + withLimit,
			file:     []string{usualLimit, `"namespaces":["kube-system","storage"]`, `"enforce":"restricted","enforce-version":"v1.30"`},
		},
		"kube-api: {" + inline("storage") + "}": {
			settings: "/true//", warning: "also exempts kube-system", file: []string{`"namespaces":["storage","kube-system"]`},
		},
		"kube-api: {" + limited + ", pod_security_configuration: restricted, extra_args: {enable-admission-plugins: AlwaysPullImages}}": {
			settings: "/true//NodeRestriction,AlwaysPullImages,EventRateLimit",
			file:     []string{usualLimit, `"enforce":"restricted"`, `"namespaces":["kube-system"]`},
		},
		etcdUser + "kube-api: {event_rate_limit: {enabled: true, configuration: {limits: [{type: User, qps: 1, burst: 2}]}}}": {
			settings: "cis/true//" + withLimit, file: []string{`"kind":"Configuration","limits":[{"burst":2,"qps":1,"type":"User"}]`},
		},
		"etcd: {uid: 0, gid: 0}, kubelet: {extra_args: {protect-kernel-defaults: true}}": {settings: "/true//", warning: "lacks the sysctls"},
	} {
		f, warnings := convert(t, oneNode+"services: {"+services+"}", clusterfile.ConvertOptions{})
		equal(t, services, hardening(f.Kubernetes), want.settings)
		file := namedFile(t, f, "admission-control-config-file")
		missing := slices.ContainsFunc(want.file, func(part string) bool { return !strings.Contains(file, part) })
		if missing || (file == "") != (want.file == nil) || !strings.Contains(fmt.Sprint(warnings), want.warning) {
			t.Errorf("%s\ngives the file %s, and %v", services, file, warnings)
		}
	}
}

func TestConvertCarriesTheAuditPolicyOver(t *testing.T) {
	policy := func(fields string) string {
		return oneNode + "services: {kube-api: {audit_log: {enabled: true, configuration: {policy: {" + fields + "}}}}}"
	}
	f, _ := convert(t, policy("apiVersion: audit.k8s.io/v1beta1, rules: [{level: Request}]"), clusterfile.ConvertOptions{})
	equal(
		t,
		"the policy",
		namedFile(t, f, "audit-policy-file"),
		`{"apiVersion":"audit.k8s.io/v1","kind":"Policy","rules":[{"level":"Request"}]}`,
	)

	_, _, err := clusterfile.Convert("in", []byte(policy("kind: Policy")), clusterfile.ConvertOptions{Installable: anyVersion})
	invalid, refused := errors.AsType[*clusterfile.InvalidError](err)
	if !refused {
		t.Fatalf("a policy with no rules gave %v", err)
	}
	wantProblem(t, invalid.Problems, "2: services.kube-api.audit_log.configuration.policy: has no list of rules")
}
