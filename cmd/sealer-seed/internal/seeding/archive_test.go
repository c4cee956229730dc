package seeding

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

func TestAnArchiveThatWasOverwrittenIsRefused(t *testing.T) {
	s := sessionOf()
	s.Home, s.Dir, s.Progress, s.File.Image = t.TempDir(), t.TempDir(), &noted{}, "acme.tar"
	finder, err := s.finder()
	wantError(t, "the store", err, "")
	defer s.store.Close(s.Progress.Note)
	path := filepath.Join(s.Dir, s.File.Image)
	save := func(seed uint64) image.Digest {
		img := imagetest.New(t, finder.Store.Store, seed)
		_, err := source.Save(t.Context(), finder.Store.Store, image.Entry{Image: img}, image.Entry{}, path)
		wantError(t, "save", err, "")
		return img.Digest
	}
	committed := plan.Spec{Image: plan.Image{Reference: s.File.Image, Digest: string(save(1))}}
	choose := func(what, refusal string) {
		t.Helper()
		_, err := s.chooseImage(t.Context(), committed, nil)
		wantError(t, what, err, refusal)
	}
	choose("the cluster's own archive", "")
	save(2)
	choose("another release", "new name")
	wantError(t, "cut it short", os.Truncate(path, 2000), "")
	choose("a copy that was cut short", "copy it again")
	wantError(t, "remove it", os.Remove(path), "")
	choose("no archive", "")
}
