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
	"os/exec"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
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
	reference, err := Check(instructions, o)
	if err != nil {
		return nil, err
	}
	from, err := os.OpenRoot(o.Context)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	base, err := o.Base(ctx, reference)
	if err != nil {
		return nil, err
	}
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
			return s.build(ctx, store, instructions, &contents, &o.BuildOptions)
		})
		if err != nil {
			return nil, err
		}
	}
	return source.Complete(ctx, store, contents, o.BuildOptions)
}

// Check finds the mistakes that need no image, and gives the reference of the base.
func Check(instructions []kubefile.Instruction, o Options) (base string, _ error) {
	args := map[string]string{}
	var mistakes []error
	for _, i := range instructions {
		switch i.Name {
		case "ARG":
			declare(args, i, o.Args)
		case "FROM":
			base = kubefile.Expand(i.Args[0], args)
			if base == "scratch" {
				mistakes = append(mistakes, i.Errorf("an image with no Kubernetes cannot be installed; write FROM kubernetes:VERSION"))
			}
		case "RUN":
			if !o.AllowRun {
				mistakes = append(mistakes, i.Errorf("would run on this machine, as you and in no container; read it, and add --allow-run"))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Args)) {
		if _, declared := args[name]; !declared {
			mistakes = append(mistakes, fmt.Errorf("--build-arg %s: the Kubefile has no such ARG", name))
		}
	}
	return base, errors.Join(mistakes...)
}

func declare(variables map[string]string, i kubefile.Instruction, given map[string]string) {
	for _, arg := range i.Args {
		name, value, assigns := strings.Cut(arg, "=")
		if override, ok := given[name]; ok {
			variables[name] = override
		} else if _, known := variables[name]; assigns || !known {
			variables[name] = kubefile.Expand(value, variables)
		}
	}
}

// stage is the build for one architecture.
type stage struct {
	Options
	base    *image.Image
	arch    string
	from    *os.Root
	dir     rootfs.Dir
	product plan.Product
	// own is true of the lists of commands and apps that this Kubefile has begun.
	own map[string]bool
}

func newStage(o Options, base *image.Image, arch string, from *os.Root, dir rootfs.Dir) *stage {
	p := base.Product
	p.Env, p.Labels, p.Apps = copyOf(p.Env), copyOf(p.Labels), copyOf(p.Apps)
	return &stage{Options: o, base: base, arch: arch, from: from, dir: dir, product: p, own: map[string]bool{}}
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
	if below, ok := s.base.Rootfs(s.arch); ok {
		if err := store.Stream(below, s.dir.Unpack); err != nil {
			return err
		}
	}
	if err := markInheritedLists(s.dir); err != nil {
		return err
	}
	for _, i := range instructions {
		if err := s.carryOut(ctx, i); err != nil {
			return i.Errorf("%w", err)
		}
	}
	contents.Product = s.product
	found, err := discover(s.dir.FS(), plan.Spec{Image: plan.Image{Kubernetes: s.base.Kubernetes, Product: s.product}}, s.Progress)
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

func (s *stage) variables() map[string]string {
	variables := copyOf(s.product.Env)
	variables["ARCH"], variables["TARGETARCH"] = s.arch, s.arch
	return variables
}

func (s *stage) assign(to map[string]string, pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		to[name] = kubefile.Expand(value, s.product.Env)
	}
}

// carryOut leaves the variables of commands to the shell, so a Clusterfile can set them.
func (s *stage) carryOut(ctx context.Context, i kubefile.Instruction) error {
	p, first := &s.product, !s.own[i.Name]
	s.own[i.Name] = true
	app, declared := p.Apps[i.Subject]
	switch i.Name {
	case "ARG":
		declare(p.Env, i, s.Args)
	case "ENV":
		s.assign(p.Env, i.Args)
	case "LABEL":
		s.assign(p.Labels, i.Args)
	case "MAINTAINER":
		p.Labels["maintainer"] = i.Args[0]
	case "KUBEVERSION":
		return checkVersion(strings.Trim(i.Args[0], `"'`), s.base.Kubernetes)
	case "COPY", "ADD":
		last := len(i.Args) - 1
		return s.copy(i.Args[:last], kubefile.Expand(i.Args[last], s.variables()))
	case "RUN":
		return s.run(ctx, i.Args[0])
	case "CMD", "CMDS":
		// CMD adds to the base's commands, and CMDS replaces them.
		if both := s.own["CMD"] && s.own["CMDS"]; first && !both {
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
		return s.addApp(i.Subject, i.Args)
	case "APPCMDS", "APPENV":
		if !declared {
			return fmt.Errorf("no APP above is named %s", i.Subject)
		}
		if i.Name == "APPCMDS" {
			app.Commands = i.Args
		} else {
			app.Env = copyOf(app.Env)
			s.assign(app.Env, i.Args)
		}
		p.Apps[i.Subject] = app
	}
	return nil
}

func checkVersion(text, kubernetes string) error {
	constraint, err := semver.NewConstraint(text)
	if err != nil {
		return err
	}
	if version, err := semver.NewVersion(kubernetes); err != nil || !constraint.Check(version) {
		return fmt.Errorf("the base has Kubernetes %s", kubernetes)
	}
	return nil
}

func (s *stage) run(ctx context.Context, text string) error {
	cmd := exec.CommandContext(ctx, "sh", "-ec", text)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir.Name(), s.Output, s.Output
	cmd.Env = cmd.Environ()
	for name, value := range s.variables() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd.Run()
}
