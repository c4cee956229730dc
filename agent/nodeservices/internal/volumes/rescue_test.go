package volumes

import (
	"testing"

	"github.com/moby/sys/mountinfo"
	corev1 "k8s.io/api/core/v1"
)

func TestARestoreDoesNotUndoTheRescueOfAVolume(t *testing.T) {
	for _, hostWasDown := range []bool{true, false} {
		w := newWorld(t)
		volume, file := w.used("db")
		h := w.hosts["w1"]
		w.release(volume)
		volume.ResourceVersion = "9"
		backup := volume.DeepCopy()
		if !hostWasDown {
			h.mounts = []*mountinfo.Info{{Mountpoint: volume.Spec.Local.Path}}
			w.settle()
			h.mounts = nil
		}

		volume.Spec.PersistentVolumeReclaimPolicy, volume.ResourceVersion = corev1.PersistentVolumeReclaimRetain, "10"
		if hostWasDown {
			must(t, h.noteRescues(t.Context()))
		}
		w.settle()

		*volume = *backup
		must(t, h.noteRescues(t.Context()))
		w.settle()
		w.wantData(file)
		w.wantWarning("was in use after the backup")

		// What the operator decides after the restore counts.
		volume.ResourceVersion = "11"
		w.settle()
		w.wantDirectories("w1", 0)
	}
}
