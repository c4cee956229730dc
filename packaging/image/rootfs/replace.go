package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// placedList names the files that Replace last wrote, with a NUL between them.
const placedList = ".sealer-files"

// Replace unpacks a layer and writes texts over it. It then removes the files that the last Replace wrote and this
// one has not, which a command that reads a whole directory would otherwise still apply. All other files stay.
func (d Dir) Replace(layer io.Reader, texts map[string]string) error {
	before, err := d.ReadFile(placedList)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	placed := map[string]bool{}
	if err := d.unpack(layer, "", func(name string) { placed[name] = true }); err != nil {
		return err
	}
	for name, text := range texts {
		if err := d.WriteText(name, text); err != nil {
			return err
		}
		placed[path.Clean(name)] = true
	}
	for name := range strings.SplitSeq(string(before), "\x00") {
		if info, err := d.Lstat(name); err != nil || info.IsDir() || placed[name] {
			continue
		}
		if err := d.Remove(name); err != nil {
			return err
		}
	}
	return d.WriteText(placedList, strings.Join(slices.Sorted(maps.Keys(placed)), "\x00"))
}
