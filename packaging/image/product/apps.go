package product

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

// kindOf gives the type of app that a file's name calls for, if any.
func kindOf(name string) string {
	switch strings.ToLower(path.Ext(strings.TrimSuffix(name, templateSuffix))) {
	case ".yaml", ".yml", ".json":
		return source.KubeApp
	case ".sh":
		return source.ShellApp
	}
	return ""
}

func isChart(files fs.FS, dir string) bool {
	_, err := fs.Stat(files, path.Join(dir, "Chart.yaml"))
	return err == nil
}

// isPackagedChart tells a chart from any other archive.
func isPackagedChart(files fs.FS, name string) bool {
	if path.Ext(name) != ".tgz" {
		return false
	}
	file, err := files.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	inside, _ := loader.LoadArchiveFiles(file)
	return slices.ContainsFunc(inside, func(f *loader.BufferedFile) bool { return f.Name == "Chart.yaml" })
}

// launchable is the files of one of an app's sources that one type of app would launch.
type launchable struct {
	kind  string
	files []string
}

// addApp puts its files, and the contents of its directories, into the app's directory, and gives it the commands that they call for.
func (s *stage) addApp(ctx context.Context, i kubefile.Instruction) error {
	name, dir := i.Subject, plan.AppDir(i.Subject)
	origins, err := s.find(i.Args)
	if err != nil {
		return err
	}
	if err := s.dir.RemoveAll(dir); err != nil {
		return err
	}
	var parts []launchable
	for _, o := range origins {
		if err := s.copyTree(ctx, o.name, s.target(o, dir, false)); err != nil {
			return err
		}
		part, err := s.launchableOf(o)
		if err != nil {
			return err
		}
		parts = append(parts, part)
	}
	delete(s.skipped, name)
	switch {
	case isChart(s.dir.FS(), dir):
		parts = []launchable{{source.HelmApp, []string{"."}}}
	// The later sources of a shell app are there for the first to call.
	case len(parts) > 1 && !slices.ContainsFunc(parts, func(p launchable) bool { return p.kind != source.ShellApp }):
		parts, s.skipped[name] = parts[:1], origins[1].name
	}
	app := plan.App{Env: map[string]string{}}
	for _, part := range parts {
		if err := chartutil.ValidateReleaseName(source.ReleaseName(name)); err != nil && part.kind == source.HelmApp {
			return fmt.Errorf("the app's name is also its release's: %w", err)
		}
		app.Commands = append(app.Commands, source.AppCommands(name, part.kind, part.files)...)
	}
	s.product.Apps[name], s.product.WorkDirs[name] = app, "."
	return nil
}

// launchableOf takes all files of a directory that has only manifests or only scripts. Of any other, it takes the manifests at its top.
func (s *stage) launchableOf(o origin) (launchable, error) {
	var files []string
	switch {
	case o.isDir:
		err := s.walk(o.name, func(_, below string, isDir bool) error {
			if !isDir {
				files = append(files, below)
			}
			return nil
		})
		if err != nil {
			return launchable{}, err
		}
	case isPackagedChart(s.from.FS(), o.name):
		return launchable{source.HelmApp, []string{path.Base(o.name)}}, nil
	default:
		files = []string{path.Base(o.name)}
	}
	for _, kind := range []string{source.KubeApp, source.ShellApp} {
		if !slices.ContainsFunc(files, func(file string) bool { return kindOf(file) != kind }) {
			return launchable{kind, files}, nil
		}
	}
	files = slices.DeleteFunc(files, func(file string) bool { return kindOf(file) != source.KubeApp || path.Dir(file) != "." })
	return launchable{source.KubeApp, files}, nil
}

// changeApp carries out an APPCMDS or an APPENV.
func (s *stage) changeApp(i kubefile.Instruction) error {
	app, declared := s.product.Apps[i.Subject]
	if !declared {
		return fmt.Errorf("no APP above is named %s", i.Subject)
	}
	if i.Name == "APPENV" {
		return s.expander.Assign(app.Env, i.Args, s.product.Env)
	}
	app.Commands = i.Args
	s.product.Apps[i.Subject], s.product.WorkDirs[i.Subject] = app, plan.AppDir(i.Subject)
	delete(s.skipped, i.Subject)
	return nil
}

// settleLaunch lets CMDS replace the base's apps, as LAUNCH does, and says what that leaves out.
func (s *stage) settleLaunch() {
	p, before := &s.product, s.base.Product
	if s.own.Has("CMDS") && !s.own.Has("LAUNCH") {
		p.Launch = nil
	}
	commands := strings.Join(slices.Concat(p.Inherited, p.Commands), "\n")
	dropped := slices.DeleteFunc(slices.Clone(before.Launch), func(app string) bool {
		return slices.Contains(p.Launch, app) || strings.Contains(commands, plan.AppDir(app))
	})
	if len(dropped) == 0 {
		return
	}
	s.Progress("warning: the base launches " + strings.Join(dropped, ", ") + ", and this image does not; LAUNCH names all apps that run")
	allGone := len(dropped) == len(before.Launch) && len(before.Inherited)+len(before.Commands) == 0
	if p.Network && allGone && !s.own.Has("CNI") {
		p.Network = false
		s.Progress("warning: so the image has no pod network, and a cluster gets flannel unless it sets network.plugin: none")
	}
}

// warnOfIdleCommands names the launched apps that do less than they seem to, and the files that kubectl will not find.
func (s *stage) warnOfIdleCommands(spec plan.Spec) {
	for _, name := range s.product.Launch {
		if len(s.product.Apps[name].Commands) == 0 {
			s.Progress("warning: the app " + name + " runs nothing: it has no chart, no manifests and not only scripts; give it APPCMDS")
		}
		if skipped := s.skipped[name]; skipped != "" {
			s.Progress("warning: the app " + name + " runs only its first source, and not " + skipped + "; give it APPCMDS to run more")
		}
	}
	for _, c := range spec.Commands() {
		targets, known := c.Targets()
		if !known {
			continue
		}
		for _, target := range targets {
			for _, file := range target.Files {
				name := path.Join("."+strings.TrimPrefix(c.Dir, plan.RootfsDir(spec.Name)), file)
				_, missing := s.dir.Stat(name)
				_, noTemplate := s.dir.Stat(name + templateSuffix)
				if missing != nil && noTemplate != nil && !path.IsAbs(file) && !strings.ContainsAny(file, "*?[~") {
					s.Progress("warning: a command applies " + name + ", which the image lacks; it will fail unless a Config or a script makes that")
				}
			}
		}
	}
}
