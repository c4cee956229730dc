package cli_test

import (
	"strings"
	"testing"
)

func TestRunRefusesBadFlagsAndSavesNothing(t *testing.T) {
	laptop(t)
	for line, want := range map[string]string{
		"run k:1 -m 3": "needs --provider", "run k:1 -m 192.0.2.1 -e A": "write NAME=value", "run k:1 -m 192.0.2.1 --cluster-name ../a": "not a valid cluster name",
	} {
		_, stderr := seed(t, 2, line)
		if wantIn(t, stderr, want); strings.Contains(stderr, "saving") {
			t.Errorf("%s: %s", line, stderr)
		}
	}
}
