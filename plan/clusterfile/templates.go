package clusterfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
)

// fillIn replaces {{ .NAME }} for the file's own variables. Any other template is a chart's or a program's, and stays.
func (s *sealerSpec) fillIn(at value, text string) string {
	return plan.TemplateVariable.ReplaceAllStringFunc(text, func(action string) string {
		filled, known := s.env[plan.TemplateVariable.FindStringSubmatch(action)[1]]
		if !known || s.filled > maxExpandedSize {
			return action
		}
		s.filled += len(filled)
		if s.filled > maxExpandedSize {
			s.r.fail(at, fmt.Sprintf("with its variables filled in, the file passes %d bytes", maxExpandedSize),
				"use the long ones less often")
		}
		return filled
	})
}

// usesVariables reports whether fillIn would change a text.
func (s *sealerSpec) usesVariables(text string) bool {
	for _, match := range plan.TemplateVariable.FindAllStringSubmatch(text, -1) {
		if _, known := s.env[match[1]]; known {
			return true
		}
	}
	return false
}

// hostPlugins are the types of plugin whose data describes hosts.
var hostPlugins = []string{"HOSTNAME", "LABEL", "TAINT"}

// fillInDocument does for a document beside the Cluster what sealer 0.8 did.
// It works on values, so none can become YAML, a script or a command.
func (s *sealerSpec) fillInDocument(document mapping) {
	aside := newReader("")
	spec := aside.mapping(document.get("spec"))
	// Hosts know by its name that a script has run. Its data is no template, and a Config's is filled in later.
	except := []*yaml.Node{document.get("metadata").node, spec.get("data").node}
	switch kind := document.text("kind"); {
	case kind == "Application":
		return
	case kind == "Plugin" && slices.Contains(hostPlugins, aside.pluginType(aside.section(document.value), aside.section(spec.value))):
		except = nil
	}
	s.fillInNode(document.node, except)
}

func (s *sealerSpec) fillInNode(n *yaml.Node, except []*yaml.Node) {
	if slices.Contains(except, n) {
		return
	}
	if text := bareTemplate(n); text != "" {
		*n = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: n.Line, Anchor: n.Anchor}
	}
	if at := (value{line: n.Line}); n.Kind == yaml.ScalarNode && plan.TemplateVariable.MatchString(n.Value) {
		if !s.usesVariables(n.Value) {
			s.r.warn(at, "holds a {{ .NAME }} that spec.env does not set, so it stays as typed", "add NAME=value to spec.env")
		}
		for _, match := range plan.TemplateVariable.FindAllStringSubmatch(n.Value, -1) {
			if s.secrets[match[1]] {
				s.r.fail(at, "takes a secret variable, which only a Config's data may", "write the value here, or NAME=value in spec.env")
			}
		}
		n.Value, n.Style = s.fillIn(at, n.Value), n.Style|yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		s.fillInNode(child, except)
	}
}

// bareTemplate gives back the text of an unquoted {{ .NAME }}, which to YAML is a mapping whose one key is a mapping.
func bareTemplate(n *yaml.Node) string {
	single := func(n *yaml.Node) bool {
		return n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[1].Tag == "!!null"
	}
	if !single(n) || !single(n.Content[0]) {
		return ""
	}
	return plan.TemplateVariable.FindString("{{ " + n.Content[0].Content[0].Value + " }}")
}
