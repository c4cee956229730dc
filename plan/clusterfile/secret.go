package clusterfile

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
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

// GoString is String.
func (s Secret) GoString() string { return s.String() }

// Format writes String for every verb; without it, %d would print the fields.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalJSON encodes String, so it does not round-trip.
func (s Secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// LogValue logs String.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }
