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
	"docker":            "docker.io",
	"dockerd":           "docker.io",
	"dpkg-scanpackages": "dpkg-dev",
	"ip":                "iproute2",
	"iptables":          "iptables",
	"mmdebstrap":        "mmdebstrap",
	"mount":             "mount",
	"nft":               "nftables",
	"nsenter":           "util-linux",
	"scp":               "openssh-client",
	"unshare":           "util-linux",
}

// installPackages installs the package of each of programs that is not on the PATH.
func installPackages(ctx context.Context, programs map[string]string, log io.Writer) error {
	var missing []string
	for program, name := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	missing = slices.Compact(missing)
	names := strings.Join(missing, " ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab needs the packages %s; run it on Debian 12, where it installs them: %w", names, err)
	}
	fmt.Fprintln(log, "lab: installing", names)
	apt := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"}
	for _, args := range [][]string{{"update"}, append([]string{"install", "-y", "--no-install-recommends"}, missing...)} {
		if _, err := run(ctx, slices.Concat(apt, args)...); err != nil {
			return fmt.Errorf("install the Debian packages %s: %w", names, err)
		}
	}
	for program, name := range programs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is installed; put /usr/sbin and /usr/bin on the PATH: %w", name, err)
		}
	}
	return nil
}
