package materials

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// goBuild is a recipe for programs of a published Go module, with the dependencies that its own go.mod names.
type goBuild struct {
	Module, Version string
	// Siblings is the version of the modules that go.mod replaces with folders of its own repository,
	// where it requires them as v0.0.0.
	Siblings string
	// Programs maps the name of each program to its package. "." is Main.
	Programs map[string]string
	Main     string
	// Also is another module, as go.mod writes it, that is built with this one's sharedLibraries.
	Also string `json:",omitempty"`
	// Tests builds the packages' tests, and not the packages.
	Tests bool
	Tags  string
	// Stamps sets string variables, by their full names.
	Stamps  map[string]string
	LDFlags string
	Env     []string
}

// build returns the directory that holds the recipe's programs.
func (g gatherer) build(ctx context.Context, name string, b goBuild) (string, error) {
	return g.entry(ctx, name+"-"+b.Version+"-"+g.arch, b, func(dir string) error {
		fmt.Fprintf(os.Stderr, "lab: building %s for %s, from %s\n", name, g.arch, cmp.Or(b.Also, b.Module+" "+b.Version))
		module := filepath.Join(dir, "module")
		if err := b.writeModule(ctx, module); err != nil {
			return err
		}
		built := filepath.Join(module, "bin") + "/"
		if _, err := run(ctx, module, b.command(g.arch, built)...); err != nil {
			return err
		}
		for program, pkg := range b.Programs {
			if err := os.Rename(built+b.outputName(pkg), filepath.Join(dir, program)); err != nil {
				return err
			}
		}
		return os.RemoveAll(module)
	})
}

// command has the flags of the Makefile, so that packages which the product also uses are compiled once.
func (b goBuild) command(arch, output string) []string {
	ldflags := []string{"-s", "-w", b.LDFlags}
	for variable, value := range b.Stamps {
		ldflags = append(ldflags, "-X", variable+"="+value)
	}
	verb := []string{"go", "build"}
	if b.Tests {
		verb = []string{"go", "test", "-c", "-vet=off"}
	}
	argv := slices.Concat(
		[]string{"env", "CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch, "GOWORK=off", "GOFLAGS=", "GOGC=400"},
		b.Env,
		verb,
		[]string{
			"-mod=mod",
			"-trimpath",
			"-buildvcs=false",
			"-gcflags=all=-dwarf=false",
			"-tags",
			b.Tags,
			"-ldflags",
			strings.Join(ldflags, " "),
			"-o",
			output,
		},
	)
	for _, pkg := range b.Programs {
		argv = append(argv, pkg)
	}
	return argv
}

const wrapperModule = "lab"

// outputName is what the go command calls a package's program.
func (b goBuild) outputName(pkg string) string {
	switch {
	case pkg == ".":
		return wrapperModule
	case b.Tests:
		return path.Base(pkg) + ".test"
	case pkg == b.Module:
		return path.Base(strings.TrimSuffix(pkg, "/"+strings.Split(b.Version, ".")[0]))
	}
	return path.Base(pkg)
}

// writeModule makes a module that requires the recipe's, since Go ignores the replace lines of a dependency.
func (b goBuild) writeModule(ctx context.Context, dir string) error {
	published, err := downloadModule(ctx, b.Module, b.Version)
	if err != nil {
		return err
	}
	upstream, err := os.ReadFile(published.GoMod)
	if err != nil {
		return err
	}
	wrapper, err := b.wrap(upstream)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	if b.Main != "" {
		if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(b.Main), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), wrapper, 0o644)
}

// sharedLibraries lie below client-go. Another version of one would have all of it compiled again.
var sharedLibraries = regexp.MustCompile(`^(golang\.org/x|google\.golang\.org|go\.opentelemetry\.io|go\.yaml\.in|github\.com/go-logr)/`)

// wrap keeps upstream's go line and godebug block, which decide the programs' GODEBUG defaults.
func (b goBuild) wrap(upstream []byte) ([]byte, error) {
	theirs, err := modfile.Parse(b.Module+"/go.mod", upstream, nil)
	if err != nil {
		return nil, err
	}
	text := fmt.Appendf(nil, "module %s\nrequire %s %s\n", wrapperModule, b.Module, b.Version)
	if b.Also != "" {
		text = fmt.Appendf(text, "require %s\n", b.Also)
		for _, r := range theirs.Require {
			if sharedLibraries.MatchString(r.Mod.Path) {
				text = fmt.Appendf(text, "replace %s => %[1]s %s\n", r.Mod.Path, r.Mod.Version)
			}
		}
	}
	if theirs.Go != nil {
		text = fmt.Appendf(text, "go %s\n", theirs.Go.Version)
	}
	for _, setting := range theirs.Godebug {
		text = fmt.Appendf(text, "godebug %s=%s\n", setting.Key, setting.Value)
	}
	for _, r := range theirs.Replace {
		switch {
		case r.New.Version != "":
			text = fmt.Appendf(text, "replace %s %s => %s %s\n", r.Old.Path, r.Old.Version, r.New.Path, r.New.Version)
		case b.Siblings != "" && slices.ContainsFunc(theirs.Require, func(required *modfile.Require) bool { return required.Mod.Path == r.Old.Path }):
			// The required version is in the build cache's keys, so it must not depend on what else is built.
			text = fmt.Appendf(text, "require %s %s\nreplace %[1]s => %[1]s %[2]s\n", r.Old.Path, b.Siblings)
		}
	}
	return text, nil
}

// moduleFiles are paths in Go's module cache.
type moduleFiles struct{ Dir, GoMod string }

func downloadModule(ctx context.Context, module, version string) (files moduleFiles, _ error) {
	// Outside any module, so that no go.sum changes.
	answer, err := run(ctx, "/", "env", "GOWORK=off", "GOFLAGS=", "go", "mod", "download", "-json", module+"@"+version)
	if err != nil {
		return files, err
	}
	return files, json.Unmarshal([]byte(answer), &files)
}
