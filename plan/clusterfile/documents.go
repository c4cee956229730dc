package clusterfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file once its aliases are expanded.
const (
	maxValues       = 200_000
	maxExpandedSize = 4 * MaxSize
	maxDepth        = 64
)

const quoteRemedy = "put a password or other text that holds punctuation in 'single quotes'"

// documents returns the file's non-empty documents. They are finite and small
// however their aliases are followed.
func (r *reader) documents(data []byte) ([]value, bool) {
	if len(data) > MaxSize {
		r.fail(
			value{},
			fmt.Sprintf("the file is larger than %d bytes", MaxSize),
			"check that it is a Clusterfile, and write runs of addresses as ranges",
		)
		return nil, false
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		r.fail(value{}, "the file is not text", "save it as UTF-8")
		return nil, false
	}
	roots, err := decode(text)
	if err != nil {
		r.syntaxError(text, err)
		return nil, false
	}
	var documents []value
	size := expansion{aliased: r.aliased}
	for _, root := range roots {
		if !size.add(root, 0) {
			r.fail(value{line: size.line},
				fmt.Sprintf("with its aliases expanded, the file passes %d values, %d bytes or %d levels", maxValues, maxExpandedSize, maxDepth),
				"remove aliases that repeat or contain one another")
			return nil, false
		}
		if document := newValue(root, "", root.Line); document.given() {
			documents = append(documents, document)
		}
	}
	return documents, true
}

// decode also gives the documents that come before a mistake.
func decode(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		roots = append(roots, document.Content...)
	}
}

// expansion measures a tree as if its aliases were written out.
type expansion struct {
	values, bytes int
	// line is that of the last node visited or, inside an alias, the alias's own.
	line    int
	aliased map[*yaml.Node]bool
	// lenient allows as many values and levels as a manifest of MaxSize may need.
	lenient bool
}

// add reports whether the total is still within the limits.
func (e *expansion) add(n *yaml.Node, depth int) bool {
	e.line = n.Line
	e.values++
	e.bytes += len(n.Value)
	values, levels := maxValues, maxDepth
	if e.lenient {
		values, levels = MaxSize, 1000
	}
	if e.values > values || e.bytes > maxExpandedSize || depth > levels {
		return false
	}
	if n.Kind == yaml.AliasNode {
		e.aliased[n.Alias] = true
		defer func() { e.line = n.Line }()
		return e.add(n.Alias, depth+1)
	}
	for _, child := range n.Content {
		if !e.add(child, depth+1) {
			return false
		}
	}
	return true
}

var (
	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
)

// syntaxError explains the library's error. The library's messages are fixed
// texts, apart from that for an unknown alias, which may spell out a password.
func (r *reader) syntaxError(text []byte, err error) {
	lines := bytes.SplitAfter(text, []byte("\n"))
	// The library gives no line, or the one where the enclosing block began.
	// The fault is on the last line of the shortest prefix that fails alike.
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, prefixErr := decode(bytes.Join(lines[:i+1], nil))
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
	at := value{line: index + 1}
	switch cause := libraryPrefix.ReplaceAllString(err.Error(), ""); {
	case strings.HasPrefix(cause, "unknown anchor"):
		r.fail(
			at,
			"invalid YAML: a value that starts with * is read as an alias, and no anchor has that name",
			"put a password or wildcard in 'single quotes'",
		)
	case strings.Contains(cause, "alphabetic or numeric"):
		r.fail(
			at,
			"invalid YAML: a value that starts with * or & is read as an alias or an anchor",
			"put a password or wildcard in 'single quotes'",
		)
	case strings.Contains(cause, "UTF-"), strings.Contains(cause, "Unicode"), strings.Contains(cause, "control characters"):
		r.fail(at, "invalid YAML: "+cause, "save the file as plain UTF-8 text")
	case bytes.HasPrefix(bytes.TrimSpace(lines[index]), []byte("```")):
		r.fail(at, "invalid YAML: the line is a Markdown code fence", "remove the lines of backticks")
	case tabIndent.Match(lines[index]):
		r.fail(at, "invalid YAML: the line is indented with a tab", "indent with spaces")
	default:
		// A lookalike often derails the parser only on the line after it.
		for i := index; i >= max(0, index-1); i-- {
			code, _, _ := strings.Cut(string(lines[i]), "#")
			if name, remedy := lookalike(code); name != "" {
				r.fail(value{line: i + 1}, "invalid YAML: the line holds "+name, remedy)
				return
			}
		}
		r.fail(at, "invalid YAML: "+cause, "check the indentation and the space after each colon here and just above, and "+quoteRemedy)
	}
}
