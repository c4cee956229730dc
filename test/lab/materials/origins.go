package materials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// conda installs conda-forge packages without their dependencies, and keeps the named files.
func (c cache) conda(ctx context.Context, name string, packages, keep []string) (string, error) {
	return c.entry(ctx, name, [][]string{packages, keep}, func(dir string) error {
		prefix := filepath.Join(dir, "prefix")
		create := []string{"micromamba", "create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix", prefix}
		if _, err := run(ctx, dir, append(create, packages...)...); err != nil {
			return err
		}
		for _, file := range keep {
			if err := os.Rename(filepath.Join(prefix, file), filepath.Join(dir, filepath.Base(file))); err != nil {
				return err
			}
		}
		return os.RemoveAll(prefix)
	})
}

// debian unpacks packages, installing nothing, into the entry's "root". Beside that, the file
// NAME.version holds each package's version.
func (c cache) debian(ctx context.Context, name string, packages ...string) (string, error) {
	return c.entry(ctx, name, packages, func(dir string) error {
		download := append([]string{"apt-get", "download"}, packages...)
		if _, err := run(ctx, dir, download...); err != nil {
			// A fresh machine's package lists are absent or stale.
			if _, updateErr := run(ctx, dir, "apt-get", "update"); updateErr != nil {
				return errors.Join(err, updateErr)
			}
			if _, err := run(ctx, dir, download...); err != nil {
				return err
			}
		}
		debs, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, deb := range debs {
			if err := unpackDeb(ctx, dir, deb.Name()); err != nil {
				return err
			}
		}
		return nil
	})
}

func unpackDeb(ctx context.Context, dir, deb string) error {
	if _, err := run(ctx, dir, "dpkg-deb", "--extract", deb, "root"); err != nil {
		return err
	}
	version, err := run(ctx, dir, "dpkg-deb", "--field", deb, "Version")
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(deb, "_")
	if err := os.WriteFile(filepath.Join(dir, name+".version"), []byte(version), 0o644); err != nil {
		return err
	}
	return os.Remove(filepath.Join(dir, deb))
}

var releaseNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// upstreamVersion is the X.Y.Z of a package in a debian entry.
func upstreamVersion(dir, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, name+".version"))
	if err != nil {
		return "", err
	}
	version := releaseNumber.Find(text)
	if version == nil {
		return "", fmt.Errorf("the version of Debian's %s, %q, holds no X.Y.Z", name, text)
	}
	return string(version), nil
}

// goTool builds one command with the module in test/lab/tools, and returns the binary's path. It is that module's own, or one of its tools.
func (c cache) goTool(ctx context.Context, command string) (string, error) {
	name := filepath.Base(command)
	module, err := toolsModule()
	if err != nil {
		return "", err
	}
	build := []string{"env", "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64", "GOWORK=off",
		"go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-o"}
	recipe := []any{build}
	own, _ := filepath.Glob(filepath.Join(module, command, "*.go"))
	for _, file := range append(own, filepath.Join(module, "go.mod")) {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		recipe = append(recipe, text)
	}
	dir, err := c.entry(ctx, name, recipe, func(dir string) error {
		_, err := run(ctx, module, append(build, filepath.Join(dir, name), command)...)
		return err
	})
	return filepath.Join(dir, name), err
}

// toolsModule looks upwards from the working directory, since a module cannot embed another.
func toolsModule() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if module := filepath.Join(dir, "test", "lab", "tools"); exists(filepath.Join(module, "go.mod")) {
			return module, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no test/lab/tools at or above %s; run the lab from inside the checkout", start)
		}
	}
}
