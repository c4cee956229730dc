package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// Tests replace these.
var (
	helmHome = plan.AgentDir + "/helm"
	helm     = runHelm
)

var errNoHelm = errors.New("the cluster image has no Helm, which `sealer-seed build --chart` adds")

func runHelm(ctx context.Context, namespace string, args ...string) (string, error) {
	if _, err := os.Stat(plan.HelmBinary); err != nil {
		return "", fmt.Errorf("%w: %w", errNoHelm, err)
	}
	return command.Run(
		ctx,
		"env",
		slices.Concat([]string{"HOME=" + helmHome, plan.HelmBinary, "--kubeconfig", plan.AdminConfig, "--namespace", namespace}, args)...)
}

// scratchDir makes a directory for a release's files, which may hold secrets. The caller removes it.
func scratchDir(release plan.Object) (string, error) {
	dir := filepath.Join(helmHome, release.Namespace+"_"+release.Name)
	// A try that was killed has left its own.
	return dir, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

// installChart passes values in files, as they may hold secrets.
func (j *addonJob) installChart(ctx context.Context, c plan.Chart) error {
	dir, err := scratchDir(c.Release())
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(plan.ChartsDir, c.Name+".tgz")
	args := []string{c.Name, archive}
	for n, values := range c.Values {
		path := filepath.Join(dir, fmt.Sprint(n, ".yaml"))
		if err := os.WriteFile(path, []byte(values), 0o600); err != nil {
			return err
		}
		args = append(args, "--values", path)
	}
	upgrade := func(flags ...string) (string, error) {
		verb := []string{"upgrade", "--install", "--create-namespace", "--reset-values", "--history-max", "10"}
		return helm(ctx, c.Namespace, slices.Concat(verb, args, flags)...)
	}
	chart := chartSource{
		release: c.Release(),
		dir:     dir,
		template: func(flags ...string) error {
			_, err := helm(ctx, c.Namespace, slices.Concat([]string{"template"}, args, flags)...)
			return err
		},
		version: func() (string, error) { return chartVersion(ctx, archive) },
	}
	return j.recordAround(ctx, []plan.Object{c.Release()}, func() error {
		err := j.prepareRelease(ctx, chart, upgrade)
		if err == nil {
			_, err = upgrade()
		}
		return err
	})
}

func chartVersion(ctx context.Context, archive string) (string, error) {
	printed, err := helm(ctx, "default", "show", "chart", archive)
	var metadata struct{ Version string }
	if err == nil {
		err = yaml.Unmarshal([]byte(printed), &metadata)
	}
	return metadata.Version, err
}

// upgrader runs a release's `helm upgrade` with more flags, and gives its output.
type upgrader func(flags ...string) (string, error)

// prepareRelease sees to it that the upgrade finds its CRDs, deletes nothing, may take
// over what other addons have given up, and is an install if none has succeeded.
func (j *addonJob) prepareRelease(ctx context.Context, chart chartSource, upgrade upgrader) error {
	release := chart.release
	if err := j.objects.Unblock(ctx, release); err != nil {
		return err
	}
	if err := j.applyCRDs(ctx, chart); err != nil {
		return err
	}
	next, dryErr := dryRun(upgrade)
	// A real install may get further, and otherwise says what is wrong.
	if dryErr != nil {
		begun, err := j.hasBegun(ctx, release)
		if err != nil || begun {
			return dryErr
		}
	}
	if err := j.guardStoredFields(ctx, release, next); err != nil {
		return err
	}
	names := lists.Map(next.objects, func(o *manifest.Object) plan.Object { return j.objects.NameIn(release.Namespace, o) })
	if err := j.takeOver(ctx, release, names); err != nil {
		return err
	}
	if err := j.leaveBehind(ctx, release, names); err != nil {
		return err
	}
	return j.objects.ForgetFailedInstall(ctx, release, next.objects)
}

// hasBegun reports whether a release exists, and is more than an install that failed before it made an object.
func (j *addonJob) hasBegun(ctx context.Context, name plan.Object) (bool, error) {
	release, err := j.objects.Release(ctx, name)
	if err != nil {
		return false, err
	}
	if !release.InstallFailed {
		return j.objects.Exists(ctx, name)
	}
	has, err := j.objects.Expand(ctx, []plan.Object{name})
	if err != nil {
		return false, err
	}
	for _, object := range has[1:] {
		exists, err := j.objects.Exists(ctx, object)
		if err != nil || exists {
			return exists, err
		}
	}
	return false, nil
}

var flagRefusal = regexp.MustCompile(`unknown (shorthand )?flag|invalid argument "server"`)

// lacksFlag reports whether Helm has refused a flag. It has --dry-run=server from 3.13, and --take-ownership from 3.17.
func lacksFlag(err error) bool {
	return err != nil && flagRefusal.MatchString(err.Error())
}

// dryRelease is the revision that an upgrade would make.
type dryRelease struct {
	Manifest string
	Chart    struct{ Metadata struct{ Version string } }
	objects  []*manifest.Object
}

func dryRun(upgrade upgrader) (release dryRelease, _ error) {
	printed, err := upgrade("--output=json", "--dry-run=server", "--take-ownership")
	if lacksFlag(err) {
		printed, err = upgrade("--output=json", "--dry-run")
	}
	if err != nil {
		return release, err
	}
	// The release is the last line, and may hold secrets.
	printed = strings.TrimSpace(printed)
	if json.Unmarshal([]byte(printed[strings.LastIndex(printed, "\n")+1:]), &release) != nil {
		return release, errors.New("the dry run of `helm upgrade` printed no release")
	}
	release.objects = manifest.OfRelease(release.Manifest)
	return release, nil
}

// takeOver hands a release those of its objects that an earlier addon made. Helm refuses any others that exist.
func (j *addonJob) takeOver(ctx context.Context, release plan.Object, names []plan.Object) error {
	// The state of the task has this release among the orphans, if it was put back.
	state := j.State()
	given, err := j.objects.Expand(ctx, slices.Concat(state.Orphans, state.Leftovers))
	if err != nil {
		return err
	}
	held, err := j.objects.Expand(ctx, state.AddonObjects())
	if err != nil {
		return err
	}
	for _, name := range names {
		live, err := j.objects.Get(ctx, name)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		if err := kube.Staying(live); err != nil {
			return fmt.Errorf("apply the %s: %w", name, err)
		}
		if slices.Contains(held, name) {
			continue
		}
		free := slices.Contains(given, name)
		if !free && name.HoldsData() {
			free, err = j.outlastedItsAddon(ctx, live)
		}
		if free && err == nil {
			err = j.objects.HandOver(ctx, name, release)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// outlastedItsAddon goes by the object's own metadata, since no record keeps one that holds data.
func (j *addonJob) outlastedItsAddon(ctx context.Context, live *manifest.Object) (bool, error) {
	release := kube.ReleaseOf(live)
	if release.Name == "" {
		return kube.WasApplied(live), nil
	}
	exists, err := j.objects.Exists(ctx, release)
	return !exists, err
}

// leaveBehind makes leftovers of the objects that a release has, and that its next revision lacks.
// Those of a release that was there before its addon just stay.
func (j *addonJob) leaveBehind(ctx context.Context, release plan.Object, next []plan.Object) error {
	has, err := j.objects.Expand(ctx, []plan.Object{release})
	if err != nil {
		return err
	}
	leaving := lists.Without(lists.Without(has, release), next...)
	if len(leaving) == 0 {
		return nil
	}
	var left []plan.Object
	for _, name := range leaving {
		live, err := j.objects.Get(ctx, name)
		if err != nil {
			return err
		}
		if live != nil && !kube.KeptByPolicy(live) && !slices.Contains(j.record.Adopted, release) && !slices.Contains(left, name) {
			left = append(left, name)
		}
	}
	if err := j.save(left, nil); err != nil {
		return err
	}
	return j.objects.Disown(ctx, release, func(o plan.Object) bool { return slices.Contains(leaving, o) })
}

// uninstall has Helm run the release's hooks, and delete all of its objects that are not spared.
func (j *addonJob) uninstall(ctx context.Context, release plan.Object, spared func(plan.Object) bool) error {
	if exists, err := j.objects.Exists(ctx, release); err != nil || !exists {
		return err
	}
	if err := j.objects.Unblock(ctx, release); err != nil {
		return err
	}
	if err := j.objects.Disown(ctx, release, spared); err != nil {
		return err
	}
	_, err := helm(ctx, release.Namespace, "uninstall", release.Name)
	// An image of sealer's may have brought a Helm of its own for its commands.
	if own := filepath.Join(plan.RootfsDir(j.state.Spec.Name), "bin/helm"); errors.Is(err, errNoHelm) {
		if _, missing := os.Stat(own); missing == nil {
			_, err = command.Run(ctx, own, "--kubeconfig", plan.AdminConfig, "--namespace", release.Namespace, "uninstall", release.Name)
		}
	}
	return err
}
