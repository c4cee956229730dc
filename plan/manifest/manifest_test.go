package manifest

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestEncodedTextIsShortAndSurvivesAYAMLReader(t *testing.T) {
	text := strings.Repeat("<&>", 1000) + "\"\x01\x7f\u0085\u2028\ufeff\uffff😀"
	encoded, err := Encode(&Object{Object: map[string]any{"text": text}})
	var read struct{ Text string }
	if err == nil {
		err = yaml.Unmarshal(encoded, &read)
	}
	if err != nil || read.Text != text || len(encoded) > len(text)+100 {
		t.Errorf("%d bytes, read as %.40q: %v", len(encoded), strings.Trim(read.Text, "<&>"), err)
	}
}

func TestWhichValuesACRDWouldLose(t *testing.T) {
	parse := func(rest string) *Object {
		objects, err := Parse("apiVersion: acme.test/v1\nkind: Any\nmetadata: {name: a}\n" + rest)
		if err != nil {
			t.Fatal(err)
		}
		return objects[0]
	}
	crd := func(spec string) *Object {
		return parse("spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: " + spec + "}}}}]}")
	}
	const anything = "{x-kubernetes-preserve-unknown-fields: true}"
	for _, c := range []struct{ was, next, value, lost string }{
		{"{properties: {a: {}, b: {}}}", "{properties: {a: {}}}", "{a: 1}", ""},
		{"{properties: {a: {}, b: {}}}", "{properties: {a: {}}}", "{a: 1, b: 2}", "spec.b"},
		{"{properties: {b: {default: 2}}}", "{}", "{b: 2}", ""},
		{"{properties: {b: {default: 2}}}", "{}", "{b: 3}", "spec.b"},
		{"{items: {properties: {b: {}}}}", "{items: {}}", "[{}, {b: 1}]", "spec[].b"},
		{"{additionalProperties: {properties: {b: {}}}}", "{additionalProperties: {}}", "{key: {b: 1}}", "spec.key.b"},
		{"{properties: {b: {}}}", anything, "{b: 1}", ""},
		{anything, "{}", "{b: 1}", "spec.b"},
	} {
		if lost := LostValue(crd(c.was), crd(c.next), parse("spec: "+c.value)); lost != c.lost || LostField(crd(c.was), crd(c.next)) == "" {
			t.Errorf("%+v: lost %q", c, lost)
		}
	}
}
