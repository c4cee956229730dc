package clusterfile

import (
	"cmp"

	"go.yaml.in/yaml/v3"
)

// fieldUsage records, by path, as what the reader reads each field. The schema comes from it, and so cannot drift from the reader.
type fieldUsage map[string]*usage

type usage struct {
	scalar, boolean, secret, list, mapping bool
	// fields is empty for a mapping with any keys.
	fields, choices []string
	number          *bounds
	fallback        any
}

type bounds struct {
	kind      string
	low, high float64
}

// In a fieldUsage's paths, anyItem stands for a list's items and anyKey for a mapping's keys.
const anyItem, anyKey = "[0]", "k"

// at gives the record of a value, which a nil fieldUsage does not keep.
func (s fieldUsage) at(v value) *usage {
	if s == nil {
		return new(usage)
	}
	if s[v.path] == nil {
		s[v.path] = new(usage)
	}
	return s[v.path]
}

// observeReader reads one made-up spec after another, each with all that the ones before have shown, until nothing new is asked for.
func observeReader() fieldUsage {
	s := fieldUsage{}
	for known := -1; known != len(s); {
		known = len(s)
		for _, provider := range []Provider{BareMetal, AliCloud} {
			for _, asMapping := range []bool{true, false} {
				sample := s.sample("spec", asMapping)
				if spec, ok := sample.(object); ok {
					spec["provider"] = provider
				}
				var node yaml.Node
				_ = node.Encode(sample) // maps, lists and texts always encode
				r := newReader("")
				r.usage = s
				r.cluster("sample", newValue(&node, "spec", 0))
			}
		}
	}
	return s
}

// sample makes up a value for a path. asMapping decides where a single value may do too.
func (s fieldUsage) sample(path string, asMapping bool) any {
	u := cmp.Or(s[path], new(usage))
	switch {
	case u.list:
		return []any{s.sample(path+anyItem, asMapping)}
	case len(u.fields) > 0 && (asMapping || !u.scalar):
		fields := object{}
		for _, name := range u.fields {
			fields[name] = s.sample(path+"."+name, asMapping)
		}
		return fields
	case !asMapping && (u.scalar || !u.mapping):
		return "x"
	}
	return object{anyKey: "x"}
}
