package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// repeat reports a key that is given twice. It is a mistake if a setting is lost by that, and
// not just given another value: a mapping, a list or a block of text is dropped, or nothing takes its place.
func (r *reader) repeat(earlier, later value) {
	if !earlier.empty() && !sameNode(earlier.node, later.node) &&
		(r.strict || later.empty() || earlier.node.Kind != yaml.ScalarNode || strings.Contains(earlier.node.Value, "\n")) {
		r.fail(earlier, fmt.Sprintf("is given again at line %d, which would drop what is here", later.line), "put the two together, or keep one")
		return
	}
	r.warnOfRepeat(earlier, later.line)
}

func (r *reader) warnOfRepeat(earlier value, laterLine int) {
	r.warn(earlier, fmt.Sprintf("is given again at line %d, and the last one counts", laterLine), "keep one of the two")
}

func sameNode(a, b *yaml.Node) bool {
	a, b = unalias(a), unalias(b)
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}
