package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
)

// savedImage is one entry of an archive or a layout.
type savedImage struct {
	// names are qualified.
	names []string
	// refName is an OCI layout's name for it, which is often only a tag.
	refName string
	// store stores one architecture of it under a name.
	store func(ctx context.Context, ref, arch string) (image.Container, error)
}

// localSet gathers images by name and architecture, as each architecture may come from an archive of its own.
type localSet struct {
	found map[string]map[string]image.Container
	// lacks says why the sources that were tried had nothing.
	lacks map[[2]string]error
}

// addLocalImages puts the images of this machine into contents, in place of extra images of the same names.
func (b *builder) addLocalImages(ctx context.Context, contents image.Contents) error {
	set := localSet{found: map[string]map[string]image.Container{}, lacks: map[[2]string]error{}}
	for _, l := range b.required.LocalImages {
		if err := b.readLocal(ctx, l, set, contents); err != nil {
			return fmt.Errorf("read %s: %w", l, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set.found)) {
		for _, arch := range b.required.Architectures {
			c, found := set.found[name][arch]
			if !found {
				return set.lacks[[2]string{name, arch}]
			}
			others := slices.DeleteFunc(contents.Containers[arch], func(other image.Container) bool { return other.Reference == name })
			contents.Containers[arch] = append(others, c)
		}
	}
	return nil
}

func (b *builder) readLocal(ctx context.Context, l LocalImage, set localSet, base image.Contents) error {
	b.progress.printf("reading %s", l)
	files, err := b.openLocal(ctx, l)
	if err != nil {
		return err
	}
	defer func() { _ = files.close() }() // they were only read
	saved, err := b.listSaved(files, l.transport)
	if err != nil {
		return err
	}
	chosen, err := l.choose(saved)
	if err != nil {
		return err
	}
	for _, each := range chosen {
		if len(each.names) == 0 {
			b.progress.printf("warning: %s: an image with no name is left out", l)
		}
		for _, ref := range each.names {
			// Another build of one of Kubernetes' own images would have every host drained.
			inBase := slices.ContainsFunc(base.Containers[b.required.Architectures[0]], func(c image.Container) bool {
				return c.Reference == storedName(ref) && !c.Extra
			})
			if inBase {
				b.progress.printf("warning: %s: %s is left out, as the base has it for Kubernetes itself", l, ref)
				continue
			}
			b.progress.printf("adding %s", ref)
			if err := set.add(ctx, l, each, ref, b.required.Architectures); err != nil {
				return fmt.Errorf("%s: %w", ref, err)
			}
		}
	}
	return nil
}

func (s localSet) add(ctx context.Context, from LocalImage, saved savedImage, ref string, architectures []string) error {
	name := storedName(ref)
	if s.found[name] == nil {
		s.found[name] = map[string]image.Container{}
	}
	for _, arch := range architectures {
		c, err := saved.store(ctx, name, arch)
		earlier, twice := s.found[name][arch]
		switch {
		// An engine saves the whole index, and only the platforms that it has pulled.
		case errors.Is(err, fs.ErrNotExist):
			s.lacks[[2]string{name, arch}] = fmt.Errorf("read %s: %s for linux/%s: %w; save that platform too, or leave %[3]s out of --arch",
				from, ref, arch, err)
		case errors.As(err, new(platformError)):
			s.lacks[[2]string{name, arch}] = fmt.Errorf("read %s: %s: %w", from, ref, err)
		case errors.Is(err, image.ErrCorrupt):
			return fmt.Errorf("%w; it is damaged, so copy or save it again", err)
		case err != nil:
			return err
		case c.Extra && !c.Answers(ref):
			return errors.New("what was saved has another digest; `skopeo copy --all` to an oci-archive keeps an image's digests")
		case twice && earlier.ID() != c.ID():
			return fmt.Errorf("two different images for %s have that name; choose one", arch)
		case !twice:
			s.found[name][arch] = c
		}
	}
	return nil
}

// choose applies the selector, and then the new name.
func (l LocalImage) choose(saved []savedImage) ([]savedImage, error) {
	var chosen []savedImage
	var offered []string
	wanted, _ := qualify(l.selector) // a selector that is no name matches none
	for i, each := range saved {
		position := "@" + strconv.Itoa(i)
		offered = append(offered, each.label(position))
		if slices.Contains(each.names, wanted) {
			each.names = []string{wanted}
		} else if l.transport != dockerDaemon && !slices.Contains([]string{"", position, each.refName}, l.selector) {
			continue
		}
		if l.name != "" {
			each.names = []string{l.name}
		}
		chosen = append(chosen, each)
	}
	switch {
	case len(saved) == 0:
		return nil, errors.New("it holds no image")
	case len(chosen) == 0:
		return nil, fmt.Errorf("it has no image %.300q, only %.1000s", l.selector, strings.Join(offered, ", "))
	case !slices.ContainsFunc(chosen, func(each savedImage) bool { return len(each.names) > 0 }):
		return nil, fmt.Errorf("it does not say what pods call the image; write NAME:TAG=%s", l)
	}
	return chosen, nil
}

// label is a selector for the image.
func (s savedImage) label(position string) string {
	switch {
	case len(s.names) > 0:
		return strings.Join(s.names, ", ")
	case s.refName != "":
		return strconv.Quote(s.refName)
	}
	return position
}
