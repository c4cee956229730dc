package materials

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// hasConda reports whether conda-forge can stand in for a long build. It has few packages for arm64.
func (g gatherer) hasConda() bool {
	_, err := exec.LookPath("micromamba")
	return err == nil && g.arch == "amd64"
}

// conda installs conda-forge packages without their dependencies, and keeps the named programs.
func (g gatherer) conda(ctx context.Context, name string, packages, programs []string) (string, error) {
	return g.entry(ctx, name, [][]string{packages, programs}, func(dir string) error {
		prefix := filepath.Join(dir, "prefix")
		create := []string{
			"micromamba",
			"create",
			"--yes",
			"--quiet",
			"--no-deps",
			"--override-channels",
			"--channel",
			"conda-forge",
			"--prefix",
			prefix,
		}
		if _, err := run(ctx, dir, append(create, packages...)...); err != nil {
			return err
		}
		for _, program := range programs {
			if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(dir, program)); err != nil {
				return err
			}
		}
		return os.RemoveAll(prefix)
	})
}

// debian unpacks packages, installing nothing, and returns the root of their files.
func (g gatherer) debian(ctx context.Context, name string, packages ...string) (string, error) {
	return g.unpackDebs(ctx, name, append([]string{"download"}, packages...))
}

// debianWithDependencies also unpacks all that the packages depend on.
func (g gatherer) debianWithDependencies(ctx context.Context, name string, packages ...string) (string, error) {
	return g.unpackDebs(ctx, name, append([]string{"install", "--yes", "--download-only", "--no-install-recommends"}, packages...))
}

func (g gatherer) unpackDebs(ctx context.Context, name string, aptArgs []string) (string, error) {
	dir, err := g.entry(ctx, name+"-"+g.arch, aptArgs, func(dir string) error {
		if err := g.downloadDebs(ctx, dir, aptArgs); err != nil {
			return err
		}
		debs, err := filepath.Glob(filepath.Join(dir, "*.deb"))
		if err != nil {
			return err
		}
		for _, deb := range debs {
			if _, err := run(ctx, dir, "dpkg-deb", "--extract", deb, "root"); err != nil {
				return err
			}
			if err := os.Remove(deb); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(dir, "root"), err
}

// downloadDebs uses this machine's sources with package lists of its own, which needs no root and suits any architecture.
func (g gatherer) downloadDebs(ctx context.Context, dir string, aptArgs []string) error {
	lists := filepath.Join(string(g.cache), "apt-"+g.arch)
	if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o755); err != nil {
		return err
	}
	unlock, err := lock(ctx, lists+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	apt := []string{
		"apt-get",
		"-o",
		"APT::Architecture=" + g.arch,
		"-o",
		"APT::Architectures=" + g.arch,
		"-o",
		"Dir::State::Lists=" + lists,
		"-o",
		"Dir::State::Status=/dev/null",
		"-o",
		"Dir::Cache=" + lists + "/partial",
		"-o",
		"Dir::Cache::Archives=" + dir,
		"-o",
		"Debug::NoLocking=true",
	}
	download := slices.Concat(apt, aptArgs)
	if _, err = run(ctx, dir, download...); err == nil {
		return nil
	}
	// The lists are absent or stale.
	if _, updateErr := run(ctx, dir, append(apt, "update")...); updateErr != nil {
		return errors.Join(err, updateErr)
	}
	_, err = run(ctx, dir, download...)
	return err
}
