package product

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

// inheritedTime is the date of a list that came with the base, until the Kubefile writes it anew. No date is packed.
var inheritedTime = time.Unix(0, 0)

// markInheritedLists keeps a build from looking for the archives that a base's lists name. They were on the
// machine that built the base, which has their images.
func markInheritedLists(dir rootfs.Dir) error {
	return fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.HasPrefix(path.Base(name), "imageList") {
			return err
		}
		return dir.Chtimes(name, inheritedTime, inheritedTime)
	})
}

// addLocal notes a line of a list that names an archive, a layout or the engine.
func (f *findings) addLocal(list, line string) {
	info, err := fs.Stat(f.files, list)
	if err != nil || !info.ModTime().Equal(inheritedTime) {
		f.local = append(f.local, line)
	}
}

// localImages adds those lines to what a build reads. As with COPY, their paths cannot leave the context.
func (f *findings) localImages(context *os.Root, fetch *source.BuildOptions) error {
	for _, line := range f.local {
		local, err := source.ParseLocalImage(line)
		if err != nil {
			return fmt.Errorf("imageList: %w", err)
		}
		if local.Path != "" {
			if _, err := context.Stat(local.Path); err != nil {
				return fmt.Errorf("imageList: %s: %w; the path must be inside the context, and relative to it", line, err)
			}
			local.Path = filepath.Join(context.Name(), local.Path)
		}
		if !slices.Contains(fetch.LocalImages, local) {
			fetch.LocalImages = append(fetch.LocalImages, local)
		}
	}
	return nil
}
