//go:build linux

package lab

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
)

// needed maps the programs that the lab runs to their Debian packages.
var needed = map[string]string{
	"dockerd":           "docker.io",
	"dpkg-scanpackages": "dpkg-dev",
	"ip":                "iproute2",
	"iptables":          "iptables",
	"mmdebstrap":        "mmdebstrap",
	"nft":               "nftables",
	"nsenter":           "util-linux",
}

func installPackages(ctx context.Context, log io.Writer) error {
	var missing []string
	for program, name := range needed {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	names := strings.Join(missing, " ")
	fmt.Fprintln(log, "lab: installing", names)
	apt := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"}
	for _, args := range [][]string{{"update"}, append([]string{"install", "-y", "--no-install-recommends"}, missing...)} {
		if _, err := run(ctx, slices.Concat(apt, args)...); err != nil {
			return fmt.Errorf("install the Debian packages %s: %w", names, err)
		}
	}
	return nil
}
