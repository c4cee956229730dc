package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// Helm makes the CRDs in a chart's crds/ at the install, and never touches them again. This file keeps them current.

const (
	// chartVersionMark is the annotation that says which version of its chart a CRD is from.
	chartVersionMark = "sealer.aliyun.com/chart-version"
	// crdsLead is how long before it stamps a release Helm may have made its CRDs: it waits a minute for them.
	crdsLead = 70 * time.Second
)

// crdPath matches the files in the crds/ of a chart and of its subcharts.
var crdPath = regexp.MustCompile(`^[^/]+(/charts/[^/]+)*/crds/`)

// chartSource is a chart with its values, in the cluster image or in a command.
type chartSource struct {
	release plan.Object
	// dir is the release's scratch directory.
	dir string
	// template runs its `helm template` with more flags.
	template func(flags ...string) error
	// version is nil for a command's chart.
	version func() (string, error)
}

// applyCRDs returns once they are served.
func (j *addonJob) applyCRDs(ctx context.Context, chart chartSource) error {
	release, err := j.objects.Release(ctx, chart.release)
	if err != nil {
		return err
	}
	crds, err := chart.crds(release.Deployed())
	// An install makes the CRDs before it renders, as a template may insist, or else says what
	// is wrong. And a command may have a flag that `helm template` lacks.
	if err != nil && release.Deployed() && !lacksFlag(err) {
		return err
	}
	var version string
	if len(crds) > 0 && chart.version != nil {
		version, err = chart.version()
		if err != nil {
			return err
		}
	}
	var applied []plan.Object
	for _, crd := range crds {
		name := manifest.Name(crd)
		live, err := j.objects.Get(ctx, name)
		if err != nil {
			return err
		}
		if live != nil {
			reason := cmp.Or(j.notItsOwn(live, chart.release, release), wouldGoBack(live, crd, chart.release, release.ChartVersion, version))
			if reason != "" {
				j.unchangedCRDs = append(j.unchangedCRDs, name.Name+" ("+reason+")")
				continue
			}
		}
		kube.Mark(crd, chart.release)
		manifest.Annotate(crd, chartVersionMark, version)
		switch err := j.objects.Apply(ctx, []*manifest.Object{crd}); {
		// Helm is less strict, and still makes it at an install.
		case kube.HasUnknownField(err):
			j.unchangedCRDs = append(j.unchangedCRDs, name.Name+" (the chart's has a field that no CRD may have)")
		case err != nil:
			return err
		default:
			applied = append(applied, name)
		}
	}
	return j.objects.Await(ctx, applied, 0)
}

// notItsOwn says why a release may not change a CRD. It is empty if it may.
func (j *addonJob) notItsOwn(live *manifest.Object, name plan.Object, release kube.Release) string {
	owner, held := kube.ReleaseOf(live), j.State().AddonObjects()
	lead := release.Installed.Sub(live.GetCreationTimestamp().Time)
	switch {
	case slices.Contains(held, manifest.Name(live)) || (owner != name && slices.Contains(held, owner)):
		return "another addon has it"
	case owner == name:
		return ""
	// An addon that is gone has left it.
	case kube.WasApplied(live) && (owner.Name != "" || !kube.MayBeAnothers(live)):
		return ""
	// Helm does not mark what it makes of crds/.
	case owner.Name == "" && kube.OnlyHelmWrote(live) && lead >= 0 && lead < crdsLead:
		return ""
	}
	return "it is not known to be this release's"
}

// wouldGoBack says why a CRD stays ahead of its chart. The API would drop from
// stored objects the fields that an older CRD lacks, so only a newer chart may remove any.
func wouldGoBack(live, crd *manifest.Object, release plan.Object, deployed, version string) string {
	from := cmp.Or(live.GetAnnotations()[chartVersionMark], deployed)
	// No version of this chart says how new the CRD of another chart, or of a manifest, is.
	if kube.WasApplied(live) && kube.ReleaseOf(live).Name != release.Name {
		from = ""
	}
	if isNewer(version, from) {
		return ""
	}
	if isNewer(from, version) {
		return "it is from the newer chart " + from
	}
	if lost := manifest.LostField(live, crd); lost != "" {
		return "the chart's lacks " + lost
	}
	return ""
}

// isNewer is false if either version is not known.
func isNewer(version, than string) bool {
	a, aErr := semver.NewVersion(version)
	b, bErr := semver.NewVersion(than)
	return aErr == nil && bErr == nil && a.GreaterThan(b)
}

// guardStoredFields refuses a chart that is no newer than the deployed one, if a CRD in its
// templates would cost a custom resource a field. Helm does put those CRDs back.
func (j *addonJob) guardStoredFields(ctx context.Context, name plan.Object, next dryRelease) error {
	release, err := j.objects.Release(ctx, name)
	if err != nil || isNewer(next.Chart.Metadata.Version, release.ChartVersion) {
		return err
	}
	for _, crd := range next.objects {
		if crd.GetKind() != plan.CRDKind {
			continue
		}
		live, err := j.objects.Get(ctx, manifest.Name(crd))
		if err != nil {
			return err
		}
		if live == nil || manifest.LostField(live, crd) == "" {
			continue
		}
		instances, err := j.objects.Instances(ctx, live)
		if err != nil {
			return err
		}
		for _, instance := range instances {
			if lost := manifest.LostValue(live, crd, &instance); lost != "" {
				return fmt.Errorf("the %s would lose its %s, which this chart's CRD lacks; remove that field first, or keep the other chart",
					manifest.Name(&instance), lost)
			}
		}
	}
	return nil
}

// crds does not use `helm show crds`, which includes the subcharts that the values turn off.
func (c chartSource) crds(isUpgrade bool) ([]*manifest.Object, error) {
	dir := filepath.Join(c.dir, "rendered")
	// With --output-dir, --validate only gives the templates the cluster's capabilities.
	flags := []string{"--include-crds", "--validate", "--output-dir", dir, fmt.Sprint("--is-upgrade=", isUpgrade)}
	err := c.template(append(flags, "--dry-run=server")...)
	if lacksFlag(err) {
		err = c.template(flags...)
	}
	if err != nil {
		return nil, err
	}
	return readCRDs(os.DirFS(dir))
}

// readCRDs reads what `helm template` has written, which may be nothing. It gives each CRD once.
func readCRDs(rendered fs.FS) (crds []*manifest.Object, _ error) {
	err := fs.WalkDir(rendered, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !crdPath.MatchString(path) {
			return err
		}
		text, err := fs.ReadFile(rendered, path)
		if err != nil {
			return err
		}
		objects, err := manifest.Parse(string(text))
		if err != nil && !errors.Is(err, manifest.ErrEmpty) {
			return fmt.Errorf("read %s: %w", path, err)
		}
		for _, o := range objects {
			o.SetNamespace("")
			seen := slices.ContainsFunc(crds, func(crd *manifest.Object) bool { return crd.GetName() == o.GetName() })
			if o.GetKind() == plan.CRDKind && !seen {
				crds = append(crds, o)
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return crds, err
}
