package tasks

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// runCommand records the objects and releases that a command applies, where its text tells, so that they are treated as an addon's.
func (j *addonJob) runCommand(ctx context.Context, c plan.Command) error {
	targets, known := c.Targets()
	var names []plan.Object
	for _, target := range targets {
		found, err := j.targetObjects(c, target)
		// kubectl says better what is wrong, or takes what this cannot read.
		names, known = append(names, found...), known && err == nil
	}
	if !known {
		names, targets = j.state.Addons[j.addon.Name].Objects, nil
	}
	return j.recordAround(ctx, names, func() error {
		for _, target := range targets {
			if target.Release == "" {
				continue
			}
			if err := j.prepareCommandsRelease(ctx, c, target); err != nil {
				return err
			}
		}
		return command.Script(ctx, c.Name, c.Text, c.Dir, c.Env)
	})
}

func releaseOf(target plan.Target) plan.Object {
	return plan.Object{Kind: plan.ReleaseKind, Namespace: target.Namespace, Name: target.Release}
}

func (j *addonJob) prepareCommandsRelease(ctx context.Context, c plan.Command, target plan.Target) error {
	dir, err := scratchDir(releaseOf(target))
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// A script's own output goes to the log.
	output := filepath.Join(dir, "output")
	run := func(text string, flags []string) error {
		return command.Script(ctx, c.Name, text+" "+shellescape.QuoteCommand(flags)+" >"+shellescape.Quote(output), c.Dir, c.Env)
	}
	template := installFlag.ReplaceAllString(strings.Replace(target.Text, "helm upgrade", "helm template", 1), " ")
	chart := chartSource{release: releaseOf(target), dir: dir, template: func(flags ...string) error { return run(template, flags) }}
	return j.prepareRelease(ctx, chart, func(flags ...string) (string, error) {
		if err := run(target.Text, flags); err != nil {
			return "", err
		}
		printed, err := os.ReadFile(output)
		return string(printed), err
	})
}

// installFlag is the flag of `helm upgrade` that `helm template` has no need of.
var installFlag = regexp.MustCompile(`\s(--install|-i)(\s|$)`)

func (j *addonJob) targetObjects(c plan.Command, target plan.Target) (names []plan.Object, _ error) {
	if target.Release != "" {
		return []plan.Object{releaseOf(target)}, nil
	}
	for _, path := range target.Files {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Dir, path)
		}
		objects, err := readManifests(path, target.Recursive)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			names = append(names, j.objects.NameIn(target.Namespace, o))
		}
	}
	return names, nil
}

// readManifests reads the files that `kubectl apply -f root` does.
func readManifests(root string, recursive bool) (objects []*manifest.Object, _ error) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch below := path != root; {
		case err != nil:
			return err
		case entry.IsDir() && below && !recursive:
			return filepath.SkipDir
		case entry.IsDir() || (below && !slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(path))):
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		found, err := manifest.Parse(string(text))
		objects = append(objects, found...)
		if errors.Is(err, manifest.ErrEmpty) {
			return nil
		}
		return err
	})
	return objects, err
}
