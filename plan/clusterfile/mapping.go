package clusterfile

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mapping is a YAML mapping with its merge keys applied.
type mapping struct {
	value
	r       *reader
	entries []entry
	// malformed means that the value is no mapping, and that this was reported.
	malformed bool
}

type entry struct {
	key string
	value
	keyNode *yaml.Node
	// hidden means that the key may be part of a password, so path omits it.
	hidden bool
}

// get returns a field; one that is absent is placed on its parent's line.
func (m mapping) get(key string) value {
	i := slices.IndexFunc(m.entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return value{path: m.child(key), line: m.line}
	}
	v := m.entries[i].value
	if m.entries[i].hidden {
		v.path = m.child(key)
	}
	return v
}

// text reads a field as one line of text.
func (m mapping) text(key string) string { return m.r.text(m.get(key)) }

func (v value) child(key string) string {
	if v.path == "" {
		return key
	}
	return v.path + "." + key
}

// mapping reads v as a mapping with any keys; an absent one is empty.
func (r *reader) mapping(v value) mapping {
	m := mapping{value: v, r: r}
	r.usage.at(v).mapping = true
	if !v.given() {
		return m
	}
	if v.node.Kind != yaml.MappingNode {
		m.malformed = true
		if !r.failOnLookalike(v, v.node.Value) {
			r.fail(v, "expected fields, found "+v.shape(), "write each as `name: value`, with a space after the colon")
		}
		return m
	}
	r.collect(&m, v.node, map[string]bool{})
	return m
}

// collect adds n's own keys and then its merged ones. Of its own, the last of a name wins; of merged ones, the first.
func (r *reader) collect(m *mapping, n *yaml.Node, taken map[string]bool) {
	var merges []value
	last := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		last[unalias(pair[0]).Value] = pair
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := newValue(pair[0], m.path, pair[0].Line)
		if key.node.Kind != yaml.ScalarNode {
			r.fail(key, "expected a field's name, found "+key.shape(), "fill in any {{ template }}, and "+quoteRemedy)
			continue
		}
		e := entry{key: key.node.Value, keyNode: pair[0], value: newValue(pair[1], m.path, key.line)}
		e.comment = cmp.Or(pair[0].LineComment, pair[1].LineComment)
		// Between braces, what follows a comma in a password reads as a key.
		stray := n.Style&yaml.FlowStyle != 0 && (!e.given() || strings.Contains(m.path+".", ".ssh."))
		e.hidden = stray || !showable(key.node)
		if !e.hidden {
			e.path = m.child(e.key)
		}
		if origin, moved := r.origins[pair[0]]; moved {
			e.path, e.hidden = origin, false
		}
		if winner := last[e.key]; winner[0] != pair[0] {
			r.repeat(e.value, newValue(winner[1], "", winner[0].Line))
			continue
		}
		switch {
		case key.node.Tag == "!!merge" && e.node.Kind == yaml.SequenceNode:
			merges = r.list(e.value)
		case key.node.Tag == "!!merge":
			merges = []value{e.value}
		case !taken[e.key] && !r.failOnLookalike(key, e.key):
			taken[e.key] = true
			m.entries = append(m.entries, e)
		}
	}
	for _, merge := range merges {
		if merge.node.Kind != yaml.MappingNode {
			r.fail(merge, "<< merges fields, but found "+merge.shape(), "give it an alias of a mapping, such as <<: *defaults")
			continue
		}
		r.collect(m, merge.node, taken)
	}
}

// fields reads v as a mapping, and refuses every field but the known ones.
func (r *reader) fields(v value, known ...string) mapping {
	m := r.mapping(v)
	r.only(m, known)
	return m
}

// listOf reads v as a list, and each item as fields does. It passes over an item that is no mapping.
func (r *reader) listOf(v value, known ...string) iter.Seq[mapping] {
	return func(yield func(mapping) bool) {
		for _, item := range r.list(v) {
			if m := r.fields(item, known...); !m.malformed && !yield(m) {
				return
			}
		}
	}
}

// put sets a key of a map that stays nil until it has one, as an absent field does in the spec.
func put[Map ~map[string]V, V any](m *Map, key string, value V) {
	if *m == nil {
		*m = Map{}
	}
	(*m)[key] = value
}

// only refuses every field but the known ones, and unsupported ones that are empty.
func (r *reader) only(m mapping, known []string, unsupported ...string) {
	r.usage.at(m.value).fields = known
	all := slices.Concat(known, unsupported)
	for _, e := range m.entries {
		if slices.Contains(known, e.key) {
			continue
		}
		if slices.Contains(unsupported, e.key) {
			if !e.empty() {
				r.fail(m.get(e.key), "is not supported by this release", "remove it")
			}
			continue
		}
		meant := otherNames[strings.ToLower(e.key)]
		if !slices.Contains(known, meant) {
			meant = closest(e.key, all)
		}
		message, remedy := "unknown field", "check its indentation; the fields here are "+strings.Join(known, ", ")
		if e.hidden {
			message, remedy = "holds an unknown field, not shown in case it is part of a password", remedy+"; "+quoteRemedy
		}
		if meant != "" {
			remedy = "did you mean " + meant + "?"
		}
		r.fail(e.value, message, remedy)
	}
}
