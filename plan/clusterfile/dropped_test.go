package clusterfile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func TestASlipThatDropsASettingIsRefused(t *testing.T) {
	const plugin = "---\nkind: Plugin\nspec:\n  type: SHELL\n  action: PreInit\n  data: mkfs\n"
	for _, c := range []struct{ text, want string }{
		{with() + plugin + "  onn: 192.0.2.1", "13: spec.onn: is not a known field; did you mean on?"},
		{with() + plugin + "  hosts: 192.0.2.1", "13: spec.hosts: is not a known field"},
		{with() + plugin + "on: 192.0.2.1", "13: on: is not a known field"},
		{with() + plugin + "metadata:\n  on: 192.0.2.1", "14: metadata.on: is not a known field"},
		{with() + plugin + "  on: 192.0.2.1\n  on: master", "13: spec.on: is given again at line 14"},
		{with() + "---\nkind: Config\nspec: {path: a, data: b, mode: merge}", "9: spec.mode: is not a known field"},
		{with() + "---\nkind: Application\nspec:\n  configs:\n  - name: a\n    variables: [A=b]", "12: spec.configs[0].variables: is not a known field"},
		{with("kubernetes: {apiServer: {encryptSecrets: true}}", "kubernetes: {kubelet: {}}"), "6: spec.kubernetes: is given again at line 7"},
		{with("manifests: [a.yaml]", "manifests: [b.yaml]"), "6: spec.manifests: is given again at line 7"},
		{with("dataRoot: /data", "dataRoot:"), "6: spec.dataRoot: is given again at line 7"},
		{with("registry: {localRegistri: {ha: false}}"), "6: spec.registry.localRegistri: is not a known field; did you mean localRegistry?"},
		{with() + "---\nkind: KubeletConfiguration\nmaxPod: 7", "9: maxPod: is not a known field; did you mean maxPods?"},
		{with() + "---\nkind: KubeletConfiguration\nauthentication: {webhok: {enabled: true}}", "9: authentication.webhok: is not a known field"},
	} {
		t.Run(c.want, func(t *testing.T) { wantProblem(t, mistakes(t, c.text), c.want) })
	}
	wantProblem(t, parse(t, with("manifests: [a.yaml]", "manifests: ['a.yaml']")).Warnings, "6: spec.manifests: is given again")
	wantProblem(
		t,
		parse(t, with()+"---\nkind: KubeletConfiguration\nfieldOfAnotherVersion: 7").Warnings,
		"9: fieldOfAnotherVersion: is not a known field, and is left out",
	)
	if _, _, err := clusterfile.ParseScripts("plugin.yaml", []byte(plugin+"  onn: node")); err == nil {
		t.Error("an image's plugin with a misspelt selector was accepted")
	}
}

func TestNodeRestrictionStaysUnlessItIsDisabled(t *testing.T) {
	for flags, want := range map[string]string{
		"enable-admission-plugins: AlwaysPullImages":                                             "NodeRestriction,AlwaysPullImages",
		"enable-admission-plugins: 'AlwaysPullImages,NodeRestriction'":                           "AlwaysPullImages,NodeRestriction",
		"enable-admission-plugins: ''":                                                           "NodeRestriction",
		"enable-admission-plugins: AlwaysPullImages, disable-admission-plugins: NodeRestriction": "AlwaysPullImages",
		"v: 2": "",
	} {
		f := parse(t, with("kubernetes: {apiServer: {extraArgs: {"+flags+"}}}"))
		equal(t, flags, f.Kubernetes.APIServer.Args["enable-admission-plugins"], want)
	}
}

func TestConvertCarriesPodSecurityOver(t *testing.T) {
	for api, want := range map[string]string{
		"pod_security_configuration: restricted": "restricted",
		"pod_security_policy: true":              "baseline",
		"pod_security_configuration: restricted, admission_configuration: {plugins: [{name: PodSecurity, configuration: {defaults: {enforce: baseline}}}]}": "baseline",
	} {
		text, _, err := clusterfile.Convert(
			"in",
			[]byte(oneNode+"services: {kube-api: {"+api+"}}"),
			clusterfile.ConvertOptions{Installable: anyVersion},
		)
		if err != nil || !strings.Contains(string(text), "podSecurity: "+want) {
			t.Errorf("%s: %v\n%s", api, err, text)
		}
	}
}

func TestConvertRefusesToLoseAProtection(t *testing.T) {
	const guarded = "addons: '{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, annotations: {nginx.ingress.kubernetes.io/auth-type: basic}}}'"
	for text, want := range map[string]string{
		"services: {kube-api: {admission_configuration: {plugins: [{name: ImagePolicyWebhook}]}}}":     "services.kube-api.admission_configuration.plugins[0]",
		"services: {kube-api: {admission_configuration: {plugins: [{name: PodSecurity, path: a}]}}}":   "services.kube-api.admission_configuration.plugins[0]",
		"services: {kube-api: {secrets_encryption_config: {enabled: true, custom_config: {kind: a}}}}": "services.kube-api.secrets_encryption_config.custom_config",
		"ingress: {options: {whitelist-source-range: 192.0.2.0/24}}":                                   "ingress.options.whitelist-source-range",
		guarded: "addons",
		"services: {kube-api: {secrets_encryptoin_config: {enabled: true}}}":                            "services.kube-api.secrets_encryptoin_config: is not a known field; did you mean",
		"services: {kube_api: {always_pull_images: true}, kube-api: {service_node_port_range: 1-9999}}": "services.kube_api: is given again",
	} {
		_, _, err := clusterfile.Convert("in", []byte(oneNode+text), clusterfile.ConvertOptions{Installable: anyVersion})
		if invalid, ok := errors.AsType[*clusterfile.InvalidError](err); ok {
			wantProblem(t, invalid.Problems, "2: "+want)
		} else {
			t.Errorf("%q gave %v", text, err)
		}
	}
	convert(
		t,
		oneNode+guarded+"\ningress: {provider: none}\nservices: {kube-api: {event_rate_limit: {enabled: false, configuration: {kind: a}}}}",
		clusterfile.ConvertOptions{},
	)
}
