//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/packaging/hostimage"
)

const suite = "bookworm"

// optional packages are stocked but not installed, for the tests that install one.
const optional = "firewalld ufw systemd-resolved"

// stockRepository runs with the new root as $1. It downloads what the host
// image installs and makes that the image's only apt source.
const stockRepository = `set -eu
mkdir -p "$1/srv/debs/partial"
APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get install -y --download-only --no-install-recommends -o Dir::Cache::Archives="$1/srv/debs" $LAB_PACKAGES
cd "$1/srv/debs"
rm -rf partial lock
dpkg-scanpackages . >Packages
rm -f "$1"/etc/apt/sources.list.d/* "$1/etc/apt/apt.conf.d/99mmdebstrap"
echo 'deb [trusted=yes] file:/srv/debs ./' >"$1/etc/apt/sources.list"
: >"$1/etc/resolv.conf"`

// ensureBaseImage stands in for the registry: it gives the engine a Debian base
// on which the host image's real Dockerfile runs with no network.
func ensureBaseImage(ctx context.Context, cache string, log io.Writer) error {
	recipe := hostimage.For("")
	installed, err := packagesOf(recipe)
	if err != nil {
		return err
	}
	packages := strings.Join(installed, " ") + " " + optional
	version := fmt.Sprintf("%x", sha256.Sum256([]byte(suite+packages+stockRepository)))[:16]
	const label = "io.sealer.lab.base"
	has, err := docker(ctx, "image", "inspect", "--format", `{{index .Config.Labels "`+label+`"}}`, hostimage.DefaultBase)
	if err == nil && strings.TrimSpace(has) == version {
		return nil
	}
	archive := filepath.Join(cache, "base-"+version+".tar")
	if _, err := os.Stat(archive); err != nil {
		fmt.Fprintln(log, "lab: bootstrapping", hostimage.DefaultBase)
		if err := bootstrap(ctx, archive, packages); err != nil {
			return fmt.Errorf("bootstrap %s: %w", hostimage.DefaultBase, err)
		}
	}
	// The host image's tag names its base but not the base's content, so it would stay stale.
	if _, err := docker(ctx, "image", "inspect", recipe.Tag); err == nil {
		if _, err := docker(ctx, "image", "rm", "--force", "--no-prune", recipe.Tag); err != nil {
			return err
		}
	}
	_, err = docker(ctx, "import", "--change", "LABEL "+label+"="+version, "--change", `CMD ["bash"]`, archive, hostimage.DefaultBase)
	return err
}

// copyAptOptions writes how this machine's apt reaches its sources. That may hold a proxy's password, so the file is private.
func copyAptOptions(ctx context.Context, path string) error {
	options, err := run(ctx, "apt-config", "dump", "--no-empty",
		"Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date")
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(options), 0o600)
}

func bootstrap(ctx context.Context, archive, packages string) error {
	sources, err := aptSources()
	if err != nil {
		return err
	}
	optionsFile := filepath.Join(runDir, "apt.conf")
	if err := copyAptOptions(ctx, optionsFile); err != nil {
		return err
	}
	defer os.Remove(optionsFile)

	partial := archive + ".partial"
	cmd := exec.CommandContext(ctx, "unshare", append([]string{
		"--mount", // if mmdebstrap is killed, its mounts go with it
		"mmdebstrap", "--mode=root", "--variant=minbase", "--format=tar", "--aptopt=" + optionsFile,
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--customize-hook=" + stockRepository, suite, partial,
	}, sources...)...)
	cmd.Env = append(os.Environ(), "LAB_PACKAGES="+packages)
	if _, err := output(cmd); err != nil {
		return err
	}
	return os.Rename(partial, archive)
}

// aptSources lists this machine's source files that serve the suite.
func aptSources() ([]string, error) {
	var sources []string
	for _, pattern := range []string{"/etc/apt/sources.list", "/etc/apt/sources.list.d/*.list", "/etc/apt/sources.list.d/*.sources"} {
		files, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			if strings.Contains(string(text), suite) {
				sources = append(sources, file)
			}
		}
	}
	if len(sources) == 0 {
		return nil, errors.New("no apt source of this machine serves " + suite + "; run the lab on Debian 12")
	}
	return sources, nil
}
