//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// editor is a Clusterfile that is edited a field at a time.
type editor struct {
	*site
	fields map[string]string
}

// edit sets fields of the spec, and keeps those that were set before.
func (e editor) edit(t *testing.T, fields ...string) {
	t.Helper()
	for _, field := range fields {
		name, _, _ := strings.Cut(field, ":")
		e.fields[name] = field
	}
	e.declare(t, slices.Sorted(maps.Values(e.fields))...)
}

func (e editor) change(t *testing.T, fields ...string) {
	t.Helper()
	e.edit(t, fields...)
	e.seed(t, apply...)
}
