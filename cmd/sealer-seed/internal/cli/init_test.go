package cli_test

import (
	"os"
	"strings"
	"testing"
)

func TestInitWritesAFileThatIsValidWithEverySettingToo(t *testing.T) {
	laptop(t)
	for _, provider := range []string{"BAREMETAL", "container", "ALI_CLOUD"} {
		seed(t, 0, "init --name 007 --provider "+provider+" -f "+provider)
		stdout, _ := seed(t, 0, "validate --strict -f "+provider)
		wantIn(t, stdout, "007 is valid", strings.ToUpper(provider))
		text, err := os.ReadFile(provider)
		check(t, err)
		check(t, os.WriteFile(provider, []byte(strings.ReplaceAll(string(text), "  #-", "  ")), 0o600))
		seed(t, 0, "validate --strict -f "+provider)
	}
	schema, err := os.ReadFile("clusterfile.schema.json")
	check(t, err)
	wantIn(t, string(schema), `"podCIDR"`)
}

func TestInitReplacesNothing(t *testing.T) {
	laptop(t)
	seed(t, 2, "init --name Not_Valid")
	seed(t, 2, "init --provider AWS")
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("a refused init left %v", files)
	}
	check(t, os.WriteFile("Clusterfile", []byte("mine"), 0o600))
	seed(t, 2, "init")
	if text, _ := os.ReadFile("Clusterfile"); string(text) != "mine" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestTheShellCompletesHostsAndValues(t *testing.T) {
	laptop(t)
	clusterfile(t, "masters: {ipList: [192.0.2.1]}")
	for line, want := range map[string]string{"__complete logs 19": "192.0.2.1\tmaster", "__complete status -o j": "json", "completion bash": "__start_sealer-seed"} {
		stdout, _ := seed(t, 0, line)
		wantIn(t, stdout, want)
	}
}

func TestDiagnosisRefusesBadFlagsBeforeAnyLogin(t *testing.T) {
	laptop(t)
	clusterfile(t, "masters: {ipList: ['127.0.0.1:1']}", "ssh: {passwd: "+secret+"}")
	for _, line := range []string{
		"logs", "logs other", "logs 127.0.0.1 --unit sshd", "logs 127.0.0.1 --unit kubelet --step x", "logs 127.0.0.1 -n -1",
		"events other", "events --since -1h", "report -o Clusterfile", "report -o -", "tunnel --listen 6443", "kubeconfig --server 6443",
	} {
		seed(t, 2, line)
	}
	seed(t, 1, "report -o r.tar.gz")
	if _, err := os.Stat("r.tar.gz"); err == nil {
		t.Error("a report that failed left a file")
	}
}
