// Package product puts a product's own files into a cluster image, from a Kubefile, and renders them for a cluster.
// Only the seed links it: its template engines would add a third to the agent.
package product

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/moby/patternmatcher"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

// Options are those of a build from a Kubefile.
type Options struct {
	// BuildOptions' Architectures default to the base's, and its Progress must be set.
	source.BuildOptions
	// Context is the directory that COPY and APP read from.
	Context string
	Args    map[string]string
	// AllowRun lets RUN start commands on this machine. They write to Output.
	AllowRun bool
	Output   io.Writer
	// Base gives the image that FROM names.
	Base func(ctx context.Context, reference string) (*image.Image, error)
}

// Build carries out a Kubefile once for each architecture. It does not tag the image.
func Build(ctx context.Context, store *image.Store, instructions []kubefile.Instruction, o Options) (*image.Image, error) {
	reference, architectures, err := Check(instructions, o)
	if err != nil {
		return nil, err
	}
	o.Architectures = architectures
	from, err := os.OpenRoot(o.Context)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	base := &image.Image{Architectures: source.Architectures()}
	if reference != "scratch" {
		if base, err = o.Base(ctx, reference); err != nil {
			return nil, err
		}
	}
	o.Progress = withoutRepeats(o.Progress)
	if len(o.Architectures) == 0 {
		o.Architectures = base.Architectures
	}
	o.Architectures = sets.List(sets.New(o.Architectures...))
	contents := base.Contents(o.Architectures)
	for _, arch := range o.Architectures {
		if !slices.Contains(base.Architectures, arch) {
			return nil, fmt.Errorf("%s has nothing for %s; use a base that has, or leave it out of --arch", reference, arch)
		}
		err := source.InTempDir(store, func(dir rootfs.Dir) error {
			s := newStage(o, base, arch, from, dir)
			// Only those releases could build on an image with apps.
			s.buildah = kubefile.UsesBuildah(instructions) || len(base.Product.Apps) > 0
			return s.build(ctx, store, instructions, &contents, &o.BuildOptions)
		})
		if err != nil {
			return nil, err
		}
	}
	return source.CompleteProduct(ctx, store, contents, o.BuildOptions)
}

// withoutRepeats keeps each architecture from saying the same.
func withoutRepeats(note func(string)) func(string) {
	said := sets.New[string]()
	return func(line string) {
		if !said.Has(line) {
			said.Insert(line)
			note(line)
		}
	}
}

// Check finds the mistakes that need no image, and gives the reference of the base. With no architectures, they are the base's.
func Check(instructions []kubefile.Instruction, o Options) (base string, architectures []string, _ error) {
	var expander kubefile.Expander
	var mistakes []error
	variables := map[string]string{}
	for _, i := range instructions {
		var err error
		switch i.Name {
		case "ARG":
			err = expander.Declare(variables, i.Args, o.Args)
		case "ENV":
			err = expander.Assign(variables, i.Args, variables)
		case "FROM":
			base, err = expander.Expand(i.Args[0], variables)
			platform, platformErr := expander.Expand(i.Subject, variables)
			var archErr error
			architectures, archErr = architecturesFor(platform, o.Architectures)
			err = cmp.Or(err, platformErr, archErr)
		case "RUN":
			if !o.AllowRun {
				mistakes = append(mistakes, i.Errorf("would run on this machine, as you and in no container; read it, and add --allow-run"))
			}
		}
		if err != nil {
			return "", nil, i.Errorf("%w", err)
		}
	}
	return base, architectures, errors.Join(mistakes...)
}

// targetPlatform matches the values of FROM's --platform that stand for each platform of the build.
var targetPlatform = regexp.MustCompile(`^(\$\{?TARGETPLATFORM\}?|linux/\$\{?(TARGET)?ARCH\}?)?$`)

// architecturesFor narrows a build to the platform that FROM names, since the base's programs are those that the hosts run.
func architecturesFor(platform string, asked []string) ([]string, error) {
	if targetPlatform.MatchString(platform) {
		return asked, nil
	}
	arch := source.ArchitectureOf(platform)
	if !slices.Contains(source.Architectures(), arch) {
		return nil, fmt.Errorf("--platform is %.60q; write linux/amd64 or linux/arm64, or leave it out for both", platform)
	}
	if slices.ContainsFunc(asked, func(other string) bool { return other != arch }) {
		return nil, fmt.Errorf("the base is to be for %s, and the image for %s; leave out --platform here", arch, strings.Join(asked, " and "))
	}
	return []string{arch}, nil
}

// stage is the build for one architecture.
type stage struct {
	Options
	base    *image.Image
	arch    string
	from    *os.Root
	dir     rootfs.Dir
	product plan.Product
	// buildah chooses the rules of sealer 0.9 and later for COPY.
	buildah  bool
	expander kubefile.Expander
	ignored  *patternmatcher.PatternMatcher
	// own holds the names of the instructions so far, and copied the files that they have put in the image.
	own, copied sets.Set[string]
	// skipped gives, by shell app, a source that it does not run.
	skipped map[string]string
}

func newStage(o Options, base *image.Image, arch string, from *os.Root, dir rootfs.Dir) *stage {
	return &stage{
		Options: o, base: base, arch: arch, from: from, dir: dir,
		product: clone(base.Product), own: sets.New[string](), copied: sets.New[string](), skipped: map[string]string{},
	}
}

// clone gives a product whose maps, which are never nil, may be changed.
func clone(p plan.Product) plan.Product {
	p.Env, p.Labels, p.Apps, p.WorkDirs = copyOf(p.Env), copyOf(p.Labels), copyOf(p.Apps), copyOf(p.WorkDirs)
	for name, app := range p.Apps {
		app.Env = copyOf(app.Env)
		p.Apps[name] = app
	}
	return p
}

func copyOf[V any](m map[string]V) map[string]V {
	copied := map[string]V{}
	maps.Copy(copied, m)
	return copied
}

func (s *stage) build(
	ctx context.Context,
	store *image.Store,
	instructions []kubefile.Instruction,
	contents *image.Contents,
	fetch *source.BuildOptions,
) error {
	if err := s.readIgnoreFile(); err != nil {
		return err
	}
	if err := layOver(store, s.dir, s.base, s.arch); err != nil {
		return err
	}
	if err := markInheritedLists(s.dir); err != nil {
		return err
	}
	for _, i := range instructions {
		if err := cmp.Or(s.carryOut(ctx, i), ctx.Err()); err != nil {
			return i.Errorf("%w", err)
		}
	}
	s.settleLaunch()
	contents.Product = s.product
	spec := plan.Spec{Image: plan.Image{Kubernetes: s.base.Kubernetes, Product: s.product}}
	s.warnOfIdleCommands(spec)
	found, err := discover(s.dir.FS(), s.copied, spec, s.Progress)
	if err != nil {
		return err
	}
	for name, packed := range found.charts {
		chart, err := store.PutFile(name+".tgz", image.Chart, bytes.NewReader(packed))
		if err != nil {
			return err
		}
		contents.Put(s.arch, chart)
	}
	if err := found.localImages(s.from, fetch); err != nil {
		return err
	}
	wanted, err := found.missingFrom(contents.Containers[s.arch])
	fetch.ExtraImages, fetch.Helm = append(fetch.ExtraImages, wanted...), len(found.charts) > 0 || source.NeedsHelm(s.product)
	return cmp.Or(err, source.PutRootfs(store, s.dir, s.arch, contents))
}

func (s *stage) platform() map[string]string {
	return map[string]string{"ARCH": s.arch, "TARGETARCH": s.arch}
}

// carryOut leaves the variables of commands to the shell, so a Clusterfile can set them.
func (s *stage) carryOut(ctx context.Context, i kubefile.Instruction) error {
	p, first := &s.product, !s.own.Has(i.Name)
	s.own.Insert(i.Name)
	switch i.Name {
	case "ARG":
		return s.expander.Declare(p.Env, i.Args, s.Args)
	case "ENV":
		return s.expander.Assign(p.Env, i.Args, p.Env)
	case "LABEL":
		return s.expander.Assign(p.Labels, i.Args, p.Env)
	case "MAINTAINER":
		p.Labels["maintainer"] = i.Args[0]
	case "KUBEVERSION":
		constraint := strings.Trim(i.Args[0], `"'`)
		if s.base.AppsAlone() {
			p.Labels[labelKubeVersion] = constraint
		}
		return checkVersion(constraint, s.base.Kubernetes)
	case "COPY", "ADD":
		return s.copy(ctx, i)
	case "RUN":
		return s.run(ctx, i.Args[0])
	case "CMD", "CMDS":
		// CMD adds to the base's commands, and CMDS replaces them.
		if first && !s.own.HasAll("CMD", "CMDS") {
			if i.Name == "CMD" {
				p.Inherited = slices.Concat(p.Inherited, p.Commands)
			}
			p.Commands = nil
		}
		p.Commands = append(p.Commands, i.Args...)
	case "LAUNCH":
		if first {
			p.Launch = nil
		}
		for _, name := range i.Args {
			if _, known := p.Apps[name]; !known {
				return fmt.Errorf("no APP above is named %.60q", name)
			}
		}
		p.Launch = append(p.Launch, i.Args...)
	case "APP", "CNI", "CSI":
		p.Network = p.Network || i.Name == "CNI"
		return s.addApp(ctx, i)
	case "APPCMDS", "APPENV":
		return s.changeApp(i)
	}
	return nil
}

// labelKubeVersion keeps the KUBEVERSION of apps alone until they are merged. The name is sealer's.
const labelKubeVersion = "app.alpha.sealer.io/supported-kube-version"

// checkVersion checks only the constraint's syntax if there is no Kubernetes.
func checkVersion(text, kubernetes string) error {
	constraint, err := semver.NewConstraint(text)
	if err != nil || kubernetes == "" {
		return err
	}
	if version, err := semver.NewVersion(kubernetes); err != nil || !constraint.Check(version) {
		return fmt.Errorf("the base has Kubernetes %s", kubernetes)
	}
	return nil
}

func (s *stage) run(ctx context.Context, text string) error {
	cmd, endAll, err := shell(ctx, text)
	if err != nil {
		return err
	}
	defer endAll()
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir.Name(), s.Output, s.Output
	cmd.Env = cmd.Environ()
	for _, variables := range []map[string]string{s.product.Env, s.platform()} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	err = cmd.Run()
	return cmp.Or(context.Cause(ctx), err)
}
