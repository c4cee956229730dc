package cli_test

import (
	"os"
	"strings"
	"testing"
)

func TestRunRefusesBadFlagsAndSavesNothing(t *testing.T) {
	laptop(t)
	address, _ := rudeHost(t)
	for line, want := range map[string]string{
		"run k:1 -m 3":                                   "needs --provider",
		"run k:1 -m " + address + " -e A":                "write NAME=value",
		"run k:1 -m " + address + " --cluster-name ../a": "not a valid cluster name",
	} {
		_, stderr := seed(t, 2, line)
		wantIn(t, stderr, want)
		if strings.Contains(stderr, "saving") {
			t.Errorf("%s: %s", line, stderr)
		}
	}
	if made, err := os.ReadDir(os.Getenv("HOME")); err != nil || len(made) > 0 {
		t.Errorf("run left %v, %v", made, err)
	}
}
