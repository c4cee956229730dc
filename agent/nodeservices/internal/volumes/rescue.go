package volumes

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/sealer-seed/sealer/internal/record"
)

// A removal that waits, as for a host that is down, can be called off: the operator retains the volume, or binds it anew. A restore may
// then bring back the PersistentVolume as it was before. So a host records the newest version that it has seen keep the data.

// noteRescues looks at every volume of this host, which may have been down while one was rescued.
func (h server) noteRescues(ctx context.Context) error {
	for _, path := range entryPaths(h.store.Machine) {
		e, _, err := record.Load[entry](h.store.Path(path))
		if err != nil {
			continue // nothing is removed on a record that cannot be read
		}
		volume, err := h.lookUp(ctx, e.Dir.volume())
		if err != nil {
			return err
		}
		// A full disk must not stop the removals that would free it.
		if err := h.noteRescue(volume, e.Dir); err != nil {
			h.log.Warn("a volume's record cannot be written", "directory", e.Dir, "error", err)
		}
	}
	return nil
}

func (h server) noteRescue(volume *corev1.PersistentVolume, dir directory) error {
	if !h.holds(volume, dir) || reclaimable(volume) {
		return nil
	}
	e, recorded, err := record.Load[entry](h.store.entryPath(dir))
	if err != nil || !recorded || e.KeptAt == volume.ResourceVersion || e.knowsNewer(volume) {
		return err
	}
	e.KeptAt = volume.ResourceVersion
	return record.Save(h.store.entryPath(dir), e)
}

// checkNotRescued refuses a PersistentVolume that is older than one which kept the data.
func (h server) checkNotRescued(volume *corev1.PersistentVolume, dir directory) error {
	e, _, err := record.Load[entry](h.store.entryPath(dir))
	if err == nil && e.knowsNewer(volume) {
		return fmt.Errorf("%s was in use after the backup that released it, so its data stays; retain the volume, or delete both yourself", dir)
	}
	return err
}

func (e entry) knowsNewer(volume *corev1.PersistentVolume) bool {
	order, err := resourceversion.CompareResourceVersion(e.KeptAt, volume.ResourceVersion)
	return err == nil && order > 0
}
