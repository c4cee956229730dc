package clusterfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// errExpands is for a text whose own aliases make it far larger.
var errExpands = fmt.Errorf("with its aliases expanded, it passes %d bytes", maxExpandedSize)

// addText leaves a mistake of syntax to the text's own parser. Of the limits, only that on bytes can be met without aliases.
func (e *expansion) addText(text string) error {
	e.aliased, e.lenient = map[*yaml.Node]bool{}, true
	roots, _ := decode([]byte(text))
	for _, root := range roots {
		if !e.add(root, 0) {
			return errExpands
		}
	}
	return nil
}

// selfContained copies a tree, and writes out each alias whose anchor is elsewhere. inside collects the anchors that stay,
// and is nil within what is written out.
func selfContained(n *yaml.Node, inside map[*yaml.Node]bool) *yaml.Node {
	if n.Kind == yaml.AliasNode && !inside[n.Alias] {
		return selfContained(n.Alias, nil)
	}
	copied := *n
	if inside == nil {
		copied.Anchor = ""
	} else if n.Anchor != "" {
		inside[n] = true
	}
	copied.Content = nil
	for _, child := range n.Content {
		copied.Content = append(copied.Content, selfContained(child, inside))
	}
	return &copied
}
