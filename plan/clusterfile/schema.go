package clusterfile

import (
	"strings"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Schema describes a Clusterfile of our own dialect, in draft 7 of JSON Schema. It says what each field holds;
// what fields mean for one another is left to Parse.
func Schema() map[string]any {
	name := object{
		"type":        "string",
		"pattern":     "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
		"maxLength":   maxNameLength,
		"description": "The cluster's name.",
	}
	spec := observeReader().schema("spec")
	spec["required"] = []string{"image", "masters"}
	// This one is of sealer's v2, and Render writes it.
	spec["properties"].(object)["cmd_args"] = object{"type": "array", "description": "NAME=value, for the commands of the image."}
	return object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "Clusterfile", "type": "object", "required": []string{"kind"},
		"properties": object{"kind": object{"type": "string", "default": "Cluster"}},
		// A file may hold sealer's other documents too.
		"if": object{"properties": object{"kind": object{"const": "Cluster"}}},
		"then": object{
			"required": []string{"apiVersion", "metadata", "spec"},
			"properties": object{
				"apiVersion": object{"enum": []string{apiVersion}},
				"metadata":   object{"type": "object", "required": []string{"name"}, "properties": object{"name": name}},
				"spec":       spec,
			},
		},
	}
}

func (s fieldUsage) schema(path string) object {
	u, schema := s[path], object{}
	// An empty field means its default.
	types := []string{"null"}
	switch {
	case u.boolean:
		types = append(types, "boolean")
	case u.number != nil:
		types = append(types, u.number.kind, "string")
		schema["minimum"], schema["maximum"], schema["pattern"] = u.number.low, u.number.high, `^[-0-9.]*$`
	case len(u.choices) > 0:
		choices := lists.Map(u.choices, func(choice string) any { return choice })
		types, schema["enum"] = append(types, "string"), append(choices, nil)
		if u.choices[0] != "" {
			schema["default"] = u.choices[0]
		}
	case u.secret:
		types = append(types, "string", "number", "object")
		schema["additionalProperties"], schema["maxProperties"] = false, 1
		schema["properties"] = object{"fromEnv": object{"type": "string"}, "fromFile": object{"type": "string"}}
	case u.scalar:
		// A value keeps the text that was typed, whatever YAML takes it for.
		types = append(types, "string", "number", "boolean")
	}
	switch {
	case u.list:
		types, schema["items"] = append(types, "array"), s.schema(path+anyItem)
	case len(u.fields) > 0:
		properties := object{}
		for _, name := range u.fields {
			field := s.schema(path + "." + name)
			field["description"], properties[name] = describe(path+"."+name), field
		}
		types, schema["properties"], schema["additionalProperties"] = append(types, "object"), properties, false
	case u.mapping:
		types = append(types, "object")
	}
	schema["type"] = types
	if u.fallback != nil {
		schema["default"] = u.fallback
	}
	return schema
}

// describe finds the longest end of a path that descriptions has.
func describe(path string) string {
	rest, more := strings.ReplaceAll(path, anyItem, ""), true
	for more && descriptions[rest] == "" {
		_, rest, more = strings.Cut(rest, ".")
	}
	return descriptions[rest]
}
