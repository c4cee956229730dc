package actions

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/plan"
)

func TestAnArchiveThatWasOverwrittenIsRefused(t *testing.T) {
	in := newInputs(t)
	in.File.Image = "acme.tar"
	path := filepath.Join(in.Dir, in.File.Image)
	save := func(seed uint64) image.Digest {
		img := imagetest.New(t, in.finder.Store.Store, seed)
		_, err := source.Save(t.Context(), in.finder.Store.Store, image.Entry{Image: img}, image.Entry{}, path)
		fleettest.WantError(t, "save", err, "")
		return img.Digest
	}
	committed := plan.Spec{Image: plan.Image{Reference: in.File.Image, Digest: string(save(1))}}
	choose := func(what, refusal string) {
		t.Helper()
		_, err := in.chooseImage(t.Context(), nil, committed, nil)
		fleettest.WantError(t, what, err, refusal)
	}
	choose("the cluster's own archive", "")
	save(2)
	choose("another release", "new name")
	fleettest.WantError(t, "cut it short", os.Truncate(path, 2000), "")
	choose("a copy that was cut short", "copy it again")
	fleettest.WantError(t, "remove it", os.Remove(path), "")
	choose("no archive", "")
}
