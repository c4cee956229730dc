//go:build linux

// Package released builds the seed of the first release from git, for the test that upgrades its clusters.
package released

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// Commit is the first release.
const Commit = "4b8f3fe"

// buildScript uses that commit's own Makefile and go.mod, with the caller's GOFLAGS, so that libraries are compiled once.
const buildScript = `git -C "$(git rev-parse --show-toplevel)" archive -o "$2/source.tar" "$1"
tar -xf "$2/source.tar" -C "$2"
MAKEFLAGS= make -C "$2" build ARCHES=amd64 VERSION="$1" ${GOFLAGS:+GOFLAGS="$GOFLAGS"}`

// Seed gives the path of that release's seed, and builds it if the lab's cache lacks it.
// The working directory must be in a checkout.
func Seed(ctx context.Context) (string, error) {
	cache, err := materials.CacheDir()
	if err != nil {
		return "", err
	}
	seed := filepath.Join(cache, "sealer-seed-"+Commit)
	if _, err := os.Stat(seed); err == nil {
		return seed, nil
	}
	source, err := os.MkdirTemp(cache, "released-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if output, err := exec.CommandContext(ctx, "sh", "-ec", buildScript, "sh", Commit, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s\nit needs the whole git history, and modules that cannot be fetched inside the lab; "+
			"run `go run ./test/lab/cmd/labreleased` outside it", Commit, err, output)
	}
	return seed, os.Rename(filepath.Join(source, "bin", "sealer-seed"), seed)
}
