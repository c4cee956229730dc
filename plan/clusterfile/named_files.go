package clusterfile

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// CheckYAML is for a manifest or a file of values that a Clusterfile names. It calls parse unless the text would
// fill the memory or be misread. If that fails on the syntax, the error has the line and the cause, and quotes nothing.
func CheckYAML(text string, parse func() error) error {
	if err := new(expansion).addText(text); err != nil {
		return err
	}
	roots, syntaxErr := decode([]byte(text))
	if line := pastedSpace(roots); line != 0 {
		return fmt.Errorf("line %d has a non-breaking or full-width space where YAML needs an ordinary one; retype it", line)
	}
	err := parse()
	if err == nil || syntaxErr == nil {
		return err
	}
	r := newReader("")
	r.syntaxError([]byte(text), syntaxErr)
	return fmt.Errorf("line %d: %s; %s", r.mistakes[0].Line, r.mistakes[0].Message, r.mistakes[0].Remedy)
}

// misplacedSpace matches what was meant as indentation, or as the space after a key or a dash, and has become part of a value.
var misplacedSpace = regexp.MustCompile(`^([\w./-]+:|-)?[\x{a0}\x{3000}]`)

// pastedSpace gives the first line that has one, or zero.
func pastedSpace(nodes []*yaml.Node) (line int) {
	for _, n := range nodes {
		if n.Kind == yaml.ScalarNode && n.Style == 0 && misplacedSpace.MatchString(n.Value) {
			return n.Line
		}
		if line = pastedSpace(n.Content); line != 0 {
			return line
		}
	}
	return 0
}
