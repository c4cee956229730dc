package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	laptop(t)
	clusterfile(t,
		"ssh: {passwd: "+secret+", sudoPasswd: {fromFile: absent}, pk: absent, pkPasswd: "+secret+"}",
		"network: {podCIDR: 10.200.0.0/16, svcCIDR: 10.96.0.0/22}",
		"masters: {ipList: [192.0.2.1]}",
		"nodes: {ipList: [192.0.2.2, '192.0.2.3:2222']}",
		"hostOverrides: [{address: 192.0.2.2, ssh: {user: ops, passwd: "+secret+"}}]")
	for _, line := range []string{"validate", "validate --strict -o text -f Clusterfile"} {
		const want = "prod is valid: 1 master(s) and 2 node(s) on BAREMETAL, from kubernetes:v1.34.3\n"
		if stdout, stderr := seed(t, 0, line); stdout != want || stderr != "" {
			t.Errorf("%s: got %q and %q", line, stdout, stderr)
		}
	}
	stdout, _ := seed(t, 0, "validate -o json")
	wantJSON(t, stdout, `{"name": "prod", "provider": "BAREMETAL", "image": "kubernetes:v1.34.3",
		"podCIDR": "10.200.0.0/16", "svcCIDR": "10.96.0.0/22", "masters": 1, "nodes": 2, "warnings": [], "hosts": [
			{"address": "192.0.2.1", "port": 22, "user": "root", "roles": ["master"]},
			{"address": "192.0.2.2", "port": 22, "user": "ops", "roles": ["node"]},
			{"address": "192.0.2.3", "port": 2222, "user": "root", "roles": ["node"]}]}`)
	if made, err := os.ReadDir(os.Getenv("HOME")); err != nil || len(made) > 0 {
		t.Errorf("validate left %v, %v", made, err)
	}
}

func TestAWarningFailsOnlyStrict(t *testing.T) {
	laptop(t)
	clusterfile(t, "masters: {ipList: [192.0.2.1, 192.0.2.2]}")
	stdout, stderr := seed(t, 0, "validate -o json")
	var result struct{ Warnings []string }
	check(t, json.Unmarshal([]byte(stdout), &result))
	if len(result.Warnings) != 1 || stderr != "warning: "+result.Warnings[0]+"\n" {
		t.Errorf("got %q and %q, want the same one warning", result.Warnings, stderr)
	}
	for _, line := range []string{"validate --strict", "validate --strict -o json"} {
		_, stderr = seed(t, 2, line)
		wantIn(t, stderr, "warning: Clusterfile:6: spec.masters", "use an odd number", "--strict")
	}
}

func TestEveryCommandReportsAllMistakesAtOnce(t *testing.T) {
	laptop(t)
	clusterfile(t,
		"ssh: {password: "+secret+"}",
		"network: {podCIDR: 10.96.0.0/16, svcCIDR: 10.96.0.0/22}",
		"masters: {ipList: [127.0.0.2]}",
		"nodes: {ipList: [127.0.0.2]}",
		"dataRoot: relative")
	for _, line := range []string{"validate", "validate -o json", "apply", "plan", "status", "kubeconfig", "delete --yes"} {
		_, stderr := seed(t, 2, line)
		wantIn(
			t,
			stderr,
			"Clusterfile:6: spec.ssh: ",
			"Clusterfile:7: spec.network",
			"Clusterfile:9: spec.nodes.ipList[0]",
			"Clusterfile:10: spec.dataRoot",
		)
		if strings.Contains(stderr, "--help") {
			t.Errorf("%s takes a mistake in the file for one of usage:\n%s", line, stderr)
		}
	}
}

func TestAMistypedSecretIsNotPrinted(t *testing.T) {
	laptop(t)
	for _, passwd := range []string{"*" + secret, "[" + secret + "]", "'" + secret, secret + ": x", "“" + secret + "”"} {
		clusterfile(t, "masters: {ipList: [192.0.2.1]}", "ssh:", "  passwd: "+passwd)
		_, stderr := seed(t, 2, "validate")
		wantIn(t, stderr, "Clusterfile:")
	}
}

func TestTheExamplesAreStrictlyValid(t *testing.T) {
	t.Chdir("../../../../examples")
	examples, err := filepath.Glob("*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("found %v, %v", examples, err)
	}
	for _, example := range examples {
		seed(t, 0, "validate --strict -f "+example)
	}
}

func TestValidateRefusesATemplateInAScript(t *testing.T) {
	laptop(t)
	clusterfile(
		t,
		"masters: {ipList: [192.0.2.1]}",
		"env: [Disk=/dev/sdb]\n---\nkind: Plugin\nspec: {type: SHELL, action: PreInit, data: 'mkfs {{ .Disk }}'}",
	)
	_, stderr := seed(t, 2, "validate")
	wantIn(t, stderr, "error: Clusterfile:10: spec.data: is not a template")
}

func TestValidateRefusesWhatKubernetesDiesOf(t *testing.T) {
	laptop(t)
	clusterfile(t, "masters: {ipList: [192.0.2.1]}", "kubernetes: {kubelet: {extraArgs: {network-plugin: cni}}}")
	_, stderr := seed(t, 2, "validate")
	wantIn(t, stderr, "error: Clusterfile:7: spec.kubernetes.kubelet.extraArgs.network-plugin: is no flag of this program in Kubernetes 1.34")
}

func TestValidateWarnsOfAnImageThatCannotBeBuilt(t *testing.T) {
	laptop(t)
	for _, tag := range []string{"v1.16.6", "v1.99.0", "v1.34", "1.34.3", "latest"} {
		clusterfile(t, "masters: {ipList: [192.0.2.1]}")
		text, err := os.ReadFile("Clusterfile")
		check(t, err)
		check(t, os.WriteFile("Clusterfile", []byte(strings.Replace(string(text), "v1.34.3", tag, 1)), 0o600))
		_, stderr := seed(t, 0, "validate")
		wantIn(t, stderr, "spec.image: cannot be built")
	}
}
