package product

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

// usualDirs are where sealer looked in an image, so a Kubefile takes them for directories even if the base has none.
var usualDirs = []string{".", "bin", "charts", "etc", "manifests", "plugins", "scripts", "statics"}

// readIgnoreFile reads the patterns of the files that buildah leaves out of the context.
func (s *stage) readIgnoreFile() error {
	for _, name := range []string{".containerignore", ".dockerignore"} {
		text, err := readText(s.from.FS(), name)
		if !s.buildah || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var patterns []string
		if err == nil {
			patterns, err = ignorefile.ReadAll(strings.NewReader(text))
		}
		if err == nil {
			s.ignored, err = patternmatcher.New(patterns)
		}
		if err != nil {
			return fmt.Errorf("the context's %s: %w", name, err)
		}
		break
	}
	return nil
}

func (s *stage) isIgnored(name string) bool {
	if s.ignored == nil || name == "." {
		return false
	}
	// New has checked the patterns.
	ignored, _ := s.ignored.MatchesOrParentMatches(name)
	return ignored
}

// origin is a file or a directory of the context.
type origin struct {
	name  string
	isDir bool
	// slash means that it was written with one at its end.
	slash bool
}

// find lists what the sources name in the context.
func (s *stage) find(patterns []string) (all []origin, _ error) {
	for _, pattern := range patterns {
		pattern, err := s.expander.Expand(strings.TrimPrefix(pattern, "local://"), s.platform(), s.product.Env)
		switch {
		case err != nil:
			return nil, err
		case strings.Contains(pattern, "://"):
			return nil, errors.New("a source must be in the context, so that the same input gives the same image; download it first")
		case strings.HasPrefix(pattern, "--"):
			return nil, fmt.Errorf("%s: flags are not supported", pattern)
		}
		names, err := fs.Glob(s.from.FS(), path.Clean("./"+pattern))
		if err != nil {
			return nil, fmt.Errorf("%+q: %w", pattern, err)
		}
		before := len(all)
		for _, name := range names {
			info, err := s.from.Stat(name)
			if err != nil {
				return nil, err
			}
			// A later pattern may bring back a part of a directory.
			if !s.isIgnored(name) || (info.IsDir() && s.ignored.Exclusions()) {
				all = append(all, origin{name, info.IsDir(), strings.HasSuffix(pattern, "/")})
			}
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("the context, %s, has no %+q", s.Context, pattern)
		} else if len(all) == before {
			return nil, fmt.Errorf("the context's .dockerignore or .containerignore leaves out %+q", pattern)
		}
	}
	return all, nil
}

// copy carries out a COPY or an ADD.
func (s *stage) copy(ctx context.Context, i kubefile.Instruction) error {
	last := len(i.Args) - 1
	destination, err := s.expander.Expand(i.Args[last], s.platform(), s.product.Env)
	if err != nil {
		return err
	}
	into := path.Clean("./" + destination)
	if !fs.ValidPath(into) {
		return fmt.Errorf("%+q is outside the image", destination)
	}
	origins, err := s.find(i.Args[:last])
	if err != nil {
		return err
	}
	existing, err := s.dir.Stat(into)
	usual := slices.Contains(usualDirs, into)
	// With buildah, `COPY imageList manifests` made a file of that name in a base that had no such directory.
	if usual && err == nil && !existing.IsDir() {
		if err := s.dir.Remove(into); err != nil {
			return err
		}
	}
	mayBeFile := (err != nil || !existing.IsDir()) && !usual && !strings.HasSuffix(destination, "/") && len(origins) == 1
	for _, o := range origins {
		if i.Name == "ADD" && !o.isDir && archiveName.MatchString(o.name) {
			err = s.unpack(o.name, into)
		} else {
			err = s.copyTree(ctx, o.name, s.target(o, into, mayBeFile))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// target is the name that a source gets. With buildah, a directory gives its contents and one file takes the destination's name.
// Before it, each kept its own name inside the destination, unless that ended in the same name.
func (s *stage) target(o origin, into string, mayBeFile bool) string {
	renamed := s.buildah || path.Base(into) == path.Base(o.name)
	if (o.isDir && (renamed || o.slash)) || (!o.isDir && mayBeFile && (renamed || path.Ext(into) != "")) {
		return into
	}
	return path.Join(into, path.Base(o.name))
}

var archiveName = regexp.MustCompile(`\.(tar(\.(gz|zst|bz2|xz))?|tgz)$`)

// unpack puts the files of one of the context's archives into a directory.
func (s *stage) unpack(name, into string) error {
	if err := s.dir.MkdirAll(into, 0o755); err != nil {
		return err
	}
	root, err := s.dir.OpenRoot(into)
	if err != nil {
		return err
	}
	defer root.Close()
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return s.from.Open(name) })
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	placed := func(file string) { s.copied.Insert(path.Join(into, file)) }
	files, err := layer.Uncompressed()
	if err == nil {
		err = errors.Join(rootfs.Dir{Root: root, Guard: s.dir.Guard}.UnpackNaming(files, placed), files.Close())
	}
	if err != nil {
		return fmt.Errorf("unpack %s, as a tar that is plain or packed with gzip or zstd: %w", name, err)
	}
	return nil
}

// walk visits what is not ignored of a file or a directory of the context, each with its path from there.
func (s *stage) walk(from string, visit func(name, below string, isDir bool) error) error {
	return fs.WalkDir(s.from.FS(), from, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || (s.isIgnored(name) && !s.ignored.Exclusions())):
			return fs.SkipDir
		case s.isIgnored(name):
			return nil
		case from == ".":
			return visit(name, name, entry.IsDir())
		}
		return visit(name, path.Clean("."+strings.TrimPrefix(name, from)), entry.IsDir())
	})
}

// copyTree follows a link to a file, if that is in the context.
func (s *stage) copyTree(ctx context.Context, from, to string) error {
	chart := isChart(s.from.FS(), from)
	if chart && isChart(s.dir.FS(), to) && s.copied.Has(path.Join(to, "Chart.yaml")) {
		return fmt.Errorf("the files of the chart %s would mix with those of another in %s; give each a directory of its own", from, to)
	}
	if chart && to == "charts" {
		s.Progress("warning: the files of the chart " + from + " go straight into charts; write charts/" + path.Base(from) + " to keep its name")
	}
	return s.walk(from, func(name, below string, isDir bool) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		target := path.Join(to, below)
		if isDir {
			return s.dir.MkdirAll(target, 0o755)
		}
		s.copied.Insert(target)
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
