package clusterfile

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// Secret is a password, or where to find one. At most one field is set.
// Printing, logging or marshalling a Secret never reveals Text.
type Secret struct {
	Text     string `json:"-" yaml:"-"`
	FromEnv  string
	FromFile string
}

// IsZero reports whether no secret was given.
func (s Secret) IsZero() bool { return s == Secret{} }

// String says where the secret comes from.
func (s Secret) String() string {
	switch {
	case s.Text != "":
		return "[redacted]"
	case s.FromEnv != "":
		return "{fromEnv: " + s.FromEnv + "}"
	case s.FromFile != "":
		return "{fromFile: " + s.FromFile + "}"
	}
	return ""
}

// Format writes String for every verb; without it, %d would print the fields.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalJSON encodes String, so it does not round-trip.
func (s Secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// LogValue logs String.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

var urlPassword = regexp.MustCompile(`^(\w+://[^/:@]*:)[^/]*@`)

func hidePassword(address string) string { return urlPassword.ReplaceAllString(address, "${1}xxxxx@") }

func (r *reader) warnOfHiddenPassword(at value, address string) {
	if urlPassword.MatchString(address) && hidePassword(address) == address {
		r.warn(at, "has xxxxx for its password, as `sealer-seed get` prints it", "write the real one")
	}
}

// secret reads text, {fromEnv: NAME} or {fromFile: PATH}. It refuses the forms
// in which YAML would quietly drop or add part of a password.
func (r *reader) secret(v value) Secret {
	r.usage.at(v).secret = true
	switch {
	case v.node == nil:
		return Secret{}
	case v.node.Kind == yaml.MappingNode:
		return r.secretSource(v)
	case v.node.Anchor != "" && !r.aliased[v.node]:
		r.fail(v, "starts with &, which YAML reads as an anchor", "put the value in 'single quotes'")
		return Secret{}
	case !v.given() && oneWordComment.MatchString(v.comment):
		r.warn(v, "is empty, since YAML reads what follows # as a comment", "put a password that starts with # in 'single quotes'")
	}
	text := r.scalar(v)
	if characters := []rune(text); text != "" && v.node.Style == 0 {
		if name, _ := lookalike(string(characters[0]) + string(characters[len(characters)-1])); name != "" {
			r.fail(v, "starts or ends with "+name, "retype it, or put the value in straight 'single quotes' if it is meant")
			return Secret{}
		}
	}
	return Secret{Text: text}
}

func (r *reader) secretSource(v value) Secret {
	// Read aside, since the usual messages would name keys, and these may be
	// a password between braces.
	aside := reader{}
	m := aside.mapping(v)
	s := Secret{FromEnv: m.text("fromEnv"), FromFile: m.text("fromFile")}
	if len(aside.mistakes)+len(aside.warnings) > 0 || len(m.entries) != 1 || s.IsZero() {
		r.fail(v, "is not a secret", "write 'text in single quotes', or exactly one of {fromEnv: NAME} and {fromFile: PATH}")
		return Secret{}
	}
	if s.FromEnv != "" && !variableName.MatchString(s.FromEnv) {
		r.fail(m.get("fromEnv"), "is not the name of an environment variable", "write the name alone, without $")
		return Secret{}
	}
	return s
}
