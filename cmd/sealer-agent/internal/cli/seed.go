package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/packaging/release"
)

// seedPathSuffix is what every seed appends to the PATH of its commands. A seed of format 1 states no
// format, and runs `identify`, `pause` and `uninstall` just as an operator does, so only this tells the two apart.
const seedPathSuffix = ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"

// refuseOlderSeed fails if this program was started by a seed of an older format. A newer seed knows what it may ask.
func refuseOlderSeed(getenv func(string) string) error {
	format, err := strconv.Atoi(getenv(release.SeedFormatVariable))
	if err != nil {
		if !strings.HasSuffix(getenv("PATH"), seedPathSuffix) {
			return nil
		}
		format = 1
	}
	if format >= release.Format {
		return nil
	}
	return fmt.Errorf(
		"this host's agent (%s, format %d) is newer than the seed (format %d), and does nothing for it; use sealer-seed %[1]s or later",
		release.Version(),
		release.Format,
		format,
	)
}
