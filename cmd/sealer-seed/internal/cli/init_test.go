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
		wantIn(t, string(text), "  #-") // marks a setting that is commented out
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
