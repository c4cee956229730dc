package clusterfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// draft is a mapping of our own dialect that is put together from another's. It is then read like
// any Clusterfile, and each of its values is reported under the line and the name that the user gave it.
type draft struct {
	r *reader
	value
	// inner holds the mappings and lists below, once they are the draft's own copies.
	inner map[string]*draft
	// index gives each key's place in the node.
	index map[string]int
}

// draftOf copies the first level of a mapping, which may be absent. Deeper ones are copied when they are changed.
func (r *reader) draftOf(m mapping) *draft {
	d := &draft{r: r, value: m.value, inner: map[string]*draft{}, index: map[string]int{}}
	d.node = &yaml.Node{Kind: yaml.MappingNode, Line: m.line}
	if m.given() {
		d.node.Style = m.node.Style & yaml.FlowStyle
	}
	for _, e := range m.entries {
		key := *unalias(e.keyNode)
		key.Line, key.LineComment = e.line, e.comment
		if origin, moved := r.origins[e.keyNode]; moved {
			r.origins[&key] = origin
		}
		d.index[e.key], d.node.Content = len(d.node.Content), append(d.node.Content, &key, e.node)
	}
	return d
}

func (d *draft) get(key string) value {
	i, present := d.index[key]
	if !present {
		return value{path: d.child(key), line: d.line}
	}
	v := newValue(d.node.Content[i+1], d.child(key), d.node.Content[i].Line)
	if origin, moved := d.r.origins[d.node.Content[i]]; moved {
		v.path = origin
	}
	return v
}

// remove takes a field out, and returns it.
func (d *draft) remove(key string) value {
	v := d.get(key)
	if i, present := d.index[key]; present {
		d.node.Content = slices.Delete(d.node.Content, i, i+2)
		delete(d.index, key)
		for other, j := range d.index {
			if j > i {
				d.index[other] = j - 2
			}
		}
	}
	return v
}

func (d *draft) put(key string, from value, n *yaml.Node) {
	keyNode := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key, Line: from.line}
	d.r.origins[keyNode] = from.path
	if i, present := d.index[key]; present {
		d.node.Content[i], d.node.Content[i+1] = keyNode, n
		return
	}
	d.index[key], d.node.Content = len(d.node.Content), append(d.node.Content, keyNode, n)
}

// in gives the mapping at a path, which is made if it is missing.
func (d *draft) in(path ...string) *draft {
	for _, key := range path {
		if d.inner[key] == nil {
			at := d.get(key)
			d.inner[key] = d.r.draftOf(d.r.mapping(at))
			d.put(key, at, d.inner[key].node)
		}
		d = d.inner[key]
	}
	return d
}

// set gives a field a text, a number, a boolean, or a value of the file as it stands. It warns of the one that this displaces.
func (d *draft) set(key string, from value, to any) {
	n := nodeOf(from, to)
	if before := d.get(key); before.given() && before.line != from.line && before.node.Value != n.Value {
		d.r.warn(before, fmt.Sprintf("is overridden by %s at line %d", from.path, from.line), "keep one of the two")
	}
	d.put(key, from, n)
}

// setText sets a field to the text of a value, unless that is empty.
func (d *draft) setText(key string, from value) {
	if text := d.r.text(from); text != "" {
		d.set(key, from, text)
	}
}

func (d *draft) list(key string, from value) *draft {
	if d.inner[key] == nil {
		at := d.get(key)
		if !at.given() {
			at = from
		}
		list := &draft{r: d.r, value: at}
		list.node = &yaml.Node{Kind: yaml.SequenceNode, Line: at.line}
		for _, item := range d.r.list(d.get(key)) {
			list.append(item, nodeOf(item, item))
		}
		d.inner[key] = list
		d.put(key, at, list.node)
	}
	return d.inner[key]
}

func (d *draft) append(from value, n *yaml.Node) {
	item := *n
	item.Line, d.r.origins[&item] = from.line, from.path
	d.node.Content = append(d.node.Content, &item)
}

// add appends to a list what set would take.
func (d *draft) add(key string, from value, item any) {
	d.list(key, from).append(from, nodeOf(from, item))
}

// addMapping appends to a list a mapping that starts as a copy of like.
func (d *draft) addMapping(key string, like mapping) *draft {
	item, list := d.r.draftOf(like), d.list(key, like.value)
	d.r.origins[item.node], list.node.Content = like.path, append(list.node.Content, item.node)
	return item
}

// place is an empty mapping at the place of v.
func place(v value) mapping { return mapping{value: value{path: v.path, line: v.line}} }

// listOfOne is a list of just v.
func listOfOne(v value) value {
	v.node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{v.node}}
	return v
}

func nodeOf(from value, v any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v), Line: from.line}
	switch v := v.(type) {
	case value:
		return v.node
	case string:
		// It has been read once, and must not be taken for something else again.
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	}
	return n
}

// hostOverrides is a draft's list of that name, with one item for each address.
type hostOverrides struct {
	spec      *draft
	byAddress map[string]*draft
}

func (h *hostOverrides) of(address string, from value) *draft {
	if h.byAddress == nil {
		h.byAddress = map[string]*draft{}
		for _, item := range h.spec.r.list(h.spec.remove("hostOverrides")) {
			own := h.spec.addMapping("hostOverrides", h.spec.r.mapping(item))
			h.byAddress[h.spec.r.text(trimmed(own.get("address")))] = own
		}
	}
	if h.byAddress[address] == nil {
		h.byAddress[address] = h.spec.addMapping("hostOverrides", place(from))
		h.byAddress[address].set("address", from, address)
	}
	return h.byAddress[address]
}
