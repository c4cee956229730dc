package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/packaging/release"
)

// seedPathSuffix is what every seed appends to the PATH of its commands. A seed of format 1 states no
// format, and runs `identify`, `pause` and `uninstall` just as an operator does, so only this tells the two apart.
const seedPathSuffix = ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"

// seedFormat gives the format of the seed that started this program. An operator or systemd counts as this build's.
func seedFormat() int {
	if format, err := strconv.Atoi(os.Getenv(release.SeedFormatVariable)); err == nil {
		return format
	}
	if strings.HasSuffix(os.Getenv("PATH"), seedPathSuffix) {
		return 1
	}
	return release.Format
}

// refuseOlderSeed applies to every command. A newer seed is refused only the calls, since it needs the rest for an upgrade.
func refuseOlderSeed(format int) error {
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

func requireFormat(format int) error {
	if format != release.Format {
		return fmt.Errorf("this agent is of format %d, not %d; run `sealer-seed apply --upgrade-agents`", release.Format, format)
	}
	return nil
}
