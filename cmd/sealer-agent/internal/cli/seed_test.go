package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestOnlyAnOlderSeedIsRefused(t *testing.T) {
	const sudoPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// The first release's launcher appends this, and cannot be changed.
	const seedPath = sudoPath + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"
	for name, caller := range map[string]struct {
		path, format string
		code         int
	}{
		"an operator":              {sudoPath, "", 0},
		"the first release's seed": {seedPath, "", api.ExitOlderSeed},
		"an older seed":            {seedPath, fmt.Sprint(release.Format - 1), api.ExitOlderSeed},
		"this seed":                {seedPath, fmt.Sprint(release.Format), 0},
		"a newer seed":             {seedPath, fmt.Sprint(release.Format + 1), 0},
	} {
		t.Setenv("PATH", caller.path)
		t.Setenv(release.SeedFormatVariable, caller.format)
		var output strings.Builder
		code := Main([]string{"version"}, nil, &output, &output)
		if code != caller.code || strings.Contains(output.String(), "newer than the seed") != (code != 0) {
			t.Errorf("%s: exit %d, want %d: %s", name, code, caller.code, &output)
		}
	}
}
