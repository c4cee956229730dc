package product

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

// find lists what a source names in the context.
func (s *stage) find(pattern string) ([]string, error) {
	pattern = strings.TrimPrefix(kubefile.Expand(pattern, s.variables()), "local://")
	switch {
	case strings.Contains(pattern, "://"):
		return nil, errors.New("a source must be in the context, so that the same input gives the same image; download it first")
	case strings.HasPrefix(pattern, "--"):
		return nil, fmt.Errorf("%s: flags are not supported", pattern)
	}
	found, err := fs.Glob(s.from.FS(), path.Clean(pattern))
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("the context, %s, has no %+q", s.Context, pattern)
	}
	return found, err
}

// copy puts each source into the destination under its own name, as sealer did. A directory gives only its
// contents if it ends in a slash or has the destination's name. A file is renamed by a destination with an extension.
func (s *stage) copy(patterns []string, destination string) error {
	into := path.Clean("./" + destination)
	if !fs.ValidPath(into) {
		return fmt.Errorf("%+q is outside the image", destination)
	}
	for _, pattern := range patterns {
		found, err := s.find(pattern)
		if err != nil {
			return err
		}
		for _, name := range found {
			info, err := s.from.Stat(name)
			if err != nil {
				return err
			}
			target := path.Join(into, path.Base(name))
			existing, err := s.dir.Stat(into)
			mayBeFile := (err != nil || !existing.IsDir()) && !strings.HasSuffix(destination, "/") && len(patterns) == 1 && len(found) == 1
			sameName := path.Base(into) == path.Base(name)
			if (info.IsDir() && (sameName || strings.HasSuffix(pattern, "/"))) ||
				(!info.IsDir() && mayBeFile && (sameName || path.Ext(into) != "")) {
				target = into
			}
			if err := s.copyTree(name, target); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyTree follows a link to a file, if that is in the context.
func (s *stage) copyTree(from, to string) error {
	return fs.WalkDir(s.from.FS(), from, func(name string, entry fs.DirEntry, err error) error {
		target := path.Join(to, name)
		if from != "." {
			target = to + strings.TrimPrefix(name, from)
		}
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return s.dir.MkdirAll(target, 0o755)
		}
		info, err := s.from.Stat(name)
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a file, nor a link to one", name)
		}
		if err != nil {
			return err
		}
		file, err := s.from.Open(name)
		if err != nil {
			return err
		}
		return errors.Join(s.dir.Write(target, info.Mode(), file), file.Close())
	})
}

var appKinds = map[string]string{".yaml": "kube", ".yml": "kube", ".json": "kube", ".tgz": "helm", ".sh": "shell"}

// addApp gives an app the commands that its files call for. Other files are there for APPCMDS.
func (s *stage) addApp(name string, patterns []string) error {
	var app plan.App
	dir := plan.AppDir(name)
	if err := s.dir.RemoveAll(dir); err != nil {
		return err
	}
	for _, pattern := range patterns {
		found, err := s.find(pattern)
		if err != nil {
			return err
		}
		for _, file := range found {
			base := path.Base(file)
			if err := s.copyTree(file, path.Join(dir, base)); err != nil {
				return err
			}
			kind := appKinds[path.Ext(strings.TrimSuffix(base, templateSuffix))]
			if isChart(s.from.FS(), file) {
				kind = "helm"
			} else if manifests, _ := fs.Glob(s.from.FS(), path.Join(file, "*.y*ml*")); len(manifests) > 0 {
				kind = "kube"
			}
			if kind != "" {
				app.Commands = append(app.Commands, source.AppCommands(name, kind, []string{base})...)
			}
		}
	}
	s.product.Apps[name] = app
	return nil
}

func isChart(files fs.FS, dir string) bool {
	_, err := fs.Stat(files, path.Join(dir, "Chart.yaml"))
	return err == nil
}
