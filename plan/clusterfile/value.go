package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan/lists"
)

// value is a place in the file. node is never an alias, and is nil for an absent field.
type value struct {
	node *yaml.Node
	path string
	line int
	// comment is what follows a field on its line.
	comment string
}

func newValue(n *yaml.Node, path string, line int) value {
	return value{node: unalias(n), path: path, line: line}
}

// unalias gives the node that an alias refers to, and any other as it is.
func unalias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// given is false for a field that is absent, null or "".
func (v value) given() bool {
	if v.node == nil {
		return false
	}
	return v.node.Kind != yaml.ScalarNode || v.tagged() || (v.node.Tag != "!!null" && v.node.Value != "")
}

// is reports whether a value is given, and of this kind.
func (v value) is(kind yaml.Kind) bool { return v.given() && v.node.Kind == kind }

// tagged is true of `!word`, which YAML takes out of the text. `!!str` is harmless.
func (v value) tagged() bool { return v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != "!!str" }

// empty is true of a value that is not given, of [], and of a mapping of such values.
func (v value) empty() bool {
	return !v.given() || (v.node.Kind == yaml.SequenceNode && len(v.node.Content) == 0) || v.isMappingOf(value.empty)
}

// isMappingOf reports whether v is a mapping, and all its values pass the test.
func (v value) isMappingOf(test func(value) bool) bool {
	if v.node.Kind != yaml.MappingNode {
		return false
	}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if !test(newValue(pair[1], "", 0)) {
			return false
		}
	}
	return true
}

func (v value) shape() string {
	switch v.node.Kind {
	case yaml.MappingNode:
		return "fields"
	case yaml.SequenceNode:
		return "a list"
	}
	return "a single value"
}

func (r *reader) failOnLookalike(at value, text string) bool {
	name, remedy := lookalike(text)
	if name != "" {
		r.fail(at, "holds "+name, remedy)
	}
	return name != ""
}

// list reads v as a list; an absent one is empty. It passes over empty items.
func (r *reader) list(v value) []value {
	r.usage.at(v).list = true
	if !v.given() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		if !r.failOnLookalike(v, v.node.Value) {
			r.fail(v, "expected a list, found "+v.shape(), "write [a, b], or start each item's line with a dash and a space")
		}
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = newValue(n, cmp.Or(r.origins[n], fmt.Sprintf("%s[%d]", v.path, i)), n.Line)
	}
	return lists.Filter(items, value.given)
}

// trimmed gives a single value without the spaces around it.
func trimmed(v value) value {
	if v.is(yaml.ScalarNode) {
		node := *v.node
		node.Value, v.node = strings.Trim(node.Value, " \t"), &node
	}
	return v
}

// scalar returns the text as typed, whatever type YAML would give it. Like the
// readers built on it, it returns zero for a value that is absent or refused.
func (r *reader) scalar(v value) string {
	r.usage.at(v).scalar = true
	if !v.given() {
		return ""
	}
	switch {
	case v.node.Kind != yaml.ScalarNode:
		r.fail(v, "expected a single value, found "+v.shape(), "put text that holds brackets, braces or a colon in 'single quotes'")
	case v.tagged():
		r.fail(v, "starts with !, which YAML reads as a tag", "put the value in 'single quotes'")
	default:
		return v.node.Value
	}
	return ""
}

// text reads one line of text. Quoting lets a path hold typographic characters.
func (r *reader) text(v value) string {
	s := r.scalar(v)
	if s == "" {
		return ""
	}
	switch {
	case v.node.Style == 0 && r.failOnLookalike(v, s):
		return ""
	case strings.ContainsFunc(s, func(c rune) bool { return unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp) }):
		r.fail(v, "holds a line break or control character", "write it on one line, and a path with backslashes in 'single quotes'")
	case strings.TrimSpace(s) != s:
		r.fail(v, "starts or ends with a space", "remove the space")
	default:
		return s
	}
	return ""
}

func (r *reader) required(v value, remedy string) string {
	if !v.given() {
		r.fail(v, "is missing", remedy)
	}
	return r.text(v)
}

// oneOf reads one of the choices, of which the first is the default.
func (r *reader) oneOf(v value, choices ...string) string {
	r.usage.at(v).choices = choices
	if !v.given() {
		return choices[0]
	}
	if s := r.text(v); s != "" {
		return r.choice(v, s, choices...)
	}
	return ""
}

// integer reads a decimal number from low to high; ok is false if there is none.
func (r *reader) integer(v value, low, high int) (n int, ok bool) {
	r.usage.at(v).number = &bounds{kind: "integer", low: float64(low), high: float64(high)}
	s := r.text(v)
	if s == "" {
		return 0, false
	}
	n, err := strconv.Atoi(s)
	if err != nil || n < low || n > high {
		r.fail(v, fmt.Sprintf("is not a whole number from %d to %d", low, high), "write one in digits, with no unit")
		return 0, false
	}
	return n, true
}

var decimal = regexp.MustCompile(`^[0-9]*\.?[0-9]+$`)

// amount reads a positive number that may have a fraction.
func (r *reader) amount(v value, unit string, high float64) float64 {
	r.usage.at(v).number = &bounds{kind: "number", high: high}
	s := r.text(v)
	if s == "" {
		return 0
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || !decimal.MatchString(s) || n <= 0 || n > high {
		r.fail(v, fmt.Sprintf("is not a number of %s above 0 and up to %g", unit, high), "write one such as 4 or 2.5, with no unit")
		return 0
	}
	return n
}

func (r *reader) boolean(v value) *bool {
	r.usage.at(v).boolean = true
	switch strings.ToLower(r.text(v)) {
	case "":
	case "true", "yes", "on":
		return new(true)
	case "false", "no", "off":
		return new(false)
	default:
		r.fail(v, "is neither true nor false", "write true or false")
	}
	return nil
}

// word reads a name that no command could take for an option or for two arguments.
func (r *reader) word(v value) string {
	s := r.text(v)
	if strings.HasPrefix(s, "-") || len(strings.Fields(s)) > 1 {
		r.fail(v, "starts with a dash or holds a space", "write the name alone")
		return ""
	}
	return s
}

// flag reads a boolean that has a default.
func (r *reader) flag(v value, fallback bool) bool {
	r.usage.at(v).fallback = fallback
	if given := r.boolean(v); given != nil {
		return *given
	}
	return fallback
}

// number reads an integer that has a default.
func (r *reader) number(v value, low, high, fallback int) int {
	if fallback != 0 {
		r.usage.at(v).fallback = fallback
	}
	if n, ok := r.integer(v, low, high); ok {
		return n
	}
	return fallback
}

// each reads a list of texts, and keeps those against which valid finds nothing to say.
func (r *reader) each(v value, remedy string, valid func(string) bool) (texts []string) {
	for _, item := range r.list(v) {
		if text := r.required(trimmed(item), remedy); text != "" && r.check(item, valid(text), remedy) {
			texts = append(texts, text)
		}
	}
	return texts
}

// check reports a value that is not valid, and returns whether it is.
func (r *reader) check(v value, valid bool, remedy string) bool {
	// A value that could not be read has its mistake already.
	if last := len(r.mistakes) - 1; !valid && (last < 0 || r.mistakes[last].Field != v.path || r.mistakes[last].Line != v.line) {
		r.fail(v, "is not valid", remedy)
	}
	return valid
}

func (r *reader) duration(v value, low, high, fallback time.Duration) time.Duration {
	r.usage.at(v).fallback = shortDuration(fallback)
	text := r.text(v)
	d, err := time.ParseDuration(text)
	if text == "" ||
		!r.check(
			v,
			err == nil && d >= low && d <= high,
			fmt.Sprintf("write a time such as 90m or 12h, from %s to %s", shortDuration(low), shortDuration(high)),
		) {
		return fallback
	}
	return d
}

// shortDuration writes 4h, not 4h0m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// share reads a number or a percentage.
func (r *reader) share(v value, low int) string {
	text := r.text(v)
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	r.check(
		v,
		text == "" || (err == nil && n >= low && (n <= 100 || !percent)),
		fmt.Sprintf("write a whole number from %d, or a percentage such as 10%%", low),
	)
	return text
}

// choice gives the one of the choices that a word of a value means, whatever its case.
func (r *reader) choice(at value, word string, choices ...string) string {
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, word) }); i >= 0 {
		return choices[i]
	}
	remedy := "write one of " + strings.Join(choices, ", ")
	if meant := closest(word, choices); meant != "" {
		remedy = "did you mean " + meant + "?"
	}
	r.fail(at, "is not a supported value", remedy)
	return ""
}
