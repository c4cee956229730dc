package clusterfile

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func TestEveryFieldIsDescribedAndNoOther(t *testing.T) {
	used := map[string]bool{}
	for path, u := range observeReader() {
		for _, name := range u.fields {
			text := describe(path + "." + name)
			used[text] = true
			if text == "" {
				t.Errorf("%s.%s has no description", path, name)
			}
		}
	}
	for key, text := range descriptions {
		if !used[text] {
			t.Errorf("no field has the description of %s", key)
		}
	}
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	asJSON := func(data []byte, err error) any {
		document, decodeErr := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil || decodeErr != nil {
			t.Fatal(err, decodeErr)
		}
		return document
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", asJSON(json.Marshal(Schema()))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	agree := func(text string, valid bool) {
		t.Helper()
		_, parseErr := Parse("Clusterfile", []byte(text))
		if err := schema.Validate(asJSON(yaml.YAMLToJSON([]byte(text)))); (err == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s\nthe schema: %v\nthe reader: %v", text, err, parseErr)
		}
	}
	examples, err := filepath.Glob("../../examples/*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		agree(string(text), true)
	}
	const head = "apiVersion: " + apiVersion + "\nkind: Cluster\nmetadata: {name: a}\nspec:\n  image: i\n  masters: {ipList: [192.0.2.1]}\n  "
	// Both must accept a line marked +, and refuse one marked -.
	for line := range strings.Lines(`+ssh: {passwd: {fromEnv: P}, port: "22", bastion: {address: b}}
+kubernetes: {apiServer: {extraEnv: [A=b, {name: C, value: 1}], extraArgs: {v: 2}}}
+manifests: [a.yaml, {apiVersion: v1, kind: Namespace, metadata: {name: x}}]
+dns:
+network: {proxyMode: null}
+cmd_args: [A=b]
-ssh: {passwd: {fromVault: P}}
-ssh: {port: 70000}
-network: {proxyMode: fast}
-network: {podCidr: 10.0.0.0/16}
-certSANS: a
-addons: {ingress: {enabled: true, tolerations: [{keys: a}]}}
-management: {autoRepair: sometimes}`) {
		agree(head+line[1:], line[0] == '+')
	}
}
