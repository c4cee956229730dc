package actions

import (
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
)

func TestAFaultInAManifestOrInValuesIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a: &a [*a]":                   "aliases expanded",
		"image:\n\u00a0\u00a0tag: 1\n": "line 2 has a non-breaking",
		"image:\n  tag:\u00a01\n":      "line 2 has a non-breaking",
		"image:\n\ttag: 1\n":           "line 2: invalid YAML: the line is indented with a tab",
	} {
		for _, check := range []func(string) (string, error){checkManifest, checkValues} {
			_, err := check(text)
			fleettest.WantError(t, text, err, want)
		}
	}
}
