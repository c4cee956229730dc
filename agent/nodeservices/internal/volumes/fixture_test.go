package volumes

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	pvhelpers "k8s.io/component-helpers/storage/volume"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

const testPath = "/data/volumes"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

// world is the provisioner and the hosts w1 and w2, which have real files, around an API in memory.
type world struct {
	t *testing.T
	cluster
	hosts map[string]*testHost
	// path is the provisioner's, and warned has the Events of its last pass.
	path   string
	warned string
	apiErr error
}

type testHost struct {
	server
	disks  []string
	mounts []*mountinfo.Info
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, hosts: map[string]*testHost{}, path: testPath}
	w.classes = []*storagev1.StorageClass{ourClass()}
	for _, name := range []string{"w1", "w2"} {
		w.nodes = append(w.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}})
		w.reimage(name)
	}
	return w
}

func ourClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: plan.VolumeClass}, Provisioner: plan.VolumeProvisioner,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// reimage gives a host empty disks, one of them at /data.
func (w *world) reimage(name string) *testHost {
	h := &testHost{disks: []string{"/data"}}
	machine := host.Machine{
		Root:         host.Root(w.t.TempDir()),
		IsDisk:       func(path string) bool { return slices.Contains(h.disks, path) },
		MountsAround: func(string) []*mountinfo.Info { return h.mounts },
	}
	must(w.t, os.Mkdir(machine.Path("/data"), 0o755))
	h.server = server{
		Config: Config{NodeName: name, Path: testPath}, log: slog.New(slog.DiscardHandler),
		store: store{machine, func() ([]*mountinfo.Info, error) { return h.mounts, nil }},
		lookUp: func(_ context.Context, name string) (*corev1.PersistentVolume, error) {
			return w.volume(name), w.apiErr
		},
	}
	w.hosts[name] = h
	return h
}

// unmount gives the function that mounts /data again.
func (h *testHost) unmount(t *testing.T) (mount func()) {
	data, away := h.store.Path("/data"), h.store.Path("/away")
	must(t, errors.Join(os.Rename(data, away), os.Mkdir(data, 0o755)))
	h.disks = nil
	return func() {
		// Remove fails if anything was written under the mount point.
		must(t, errors.Join(os.Remove(data), os.Rename(away, data)))
		h.disks = []string{"/data"}
	}
}

func (w *world) volume(name string) *corev1.PersistentVolume {
	for _, volume := range w.volumes {
		if volume.Name == name {
			return volume
		}
	}
	return nil
}

// claim adds one whose first pod the scheduler has given to a Node.
func (w *world) claim(name, node string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID("uid-" + name[:min(len(name), 30)]),
			Annotations: map[string]string{pvhelpers.AnnSelectedNode: node},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(plan.VolumeClass), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
	w.claims = append(w.claims, claim)
	return claim
}

func (w *world) provisionerPass() decision {
	d := decide(w.cluster, w.path)
	w.volumes = append(
		slices.DeleteFunc(w.volumes, func(v *corev1.PersistentVolume) bool { return slices.Contains(d.delete, v) }),
		d.create...)
	for _, node := range w.nodes {
		node.Annotations[requestsAnnotation] = encode(d.requests[node.Name])
	}
	w.warned = ""
	for _, warning := range d.warnings {
		w.warned += warning.reason + ": " + warning.message + "\n"
	}
	return d
}

func (w *world) hostsPass() {
	for _, node := range w.nodes {
		replies, _ := w.hosts[node.Name].serve(w.t.Context(), decode[request](node, requestsAnnotation), decode[reply](node, repliesAnnotation))
		node.Annotations[repliesAnnotation] = encode(replies)
	}
}

// settle also binds claims, as Kubernetes does.
func (w *world) settle() {
	for range 4 {
		w.provisionerPass()
		w.hostsPass()
		for _, claim := range w.claims {
			if volume := w.volume(volumeName(claim.UID)); volume != nil {
				claim.Spec.VolumeName, volume.Status.Phase = volume.Name, corev1.VolumeBound
			}
		}
	}
}

// used gives a bound volume on w1, and the file that a pod has written in it.
func (w *world) used(name string) (_ *corev1.PersistentVolume, file string) {
	w.t.Helper()
	claim := w.claim(name, "w1")
	w.settle()
	volume := w.volume(claim.Spec.VolumeName)
	if volume == nil {
		w.t.Fatalf("%s is not bound: %s", name, w.warned)
	}
	file = w.hosts["w1"].store.Path(volume.Spec.Local.Path + "/rows")
	must(w.t, os.WriteFile(file, []byte("data"), 0o600))
	return volume, file
}

// release deletes a volume's claim.
func (w *world) release(volume *corev1.PersistentVolume) {
	w.claims = slices.DeleteFunc(w.claims, func(c *corev1.PersistentVolumeClaim) bool { return c.Spec.VolumeName == volume.Name })
	volume.Status.Phase = corev1.VolumeReleased
}

func (w *world) wantData(file string) {
	w.t.Helper()
	if text, err := os.ReadFile(file); string(text) != "data" {
		w.t.Errorf("the data is %q: %v", text, err)
	}
}

func (w *world) wantWarning(words string) {
	w.t.Helper()
	if !strings.Contains(w.warned, words) {
		w.t.Errorf("the Events are %q, want %q", w.warned, words)
	}
}

// wantDirectories counts those in testPath, and the host's records.
func (w *world) wantDirectories(node string, want int) {
	w.t.Helper()
	s := w.hosts[node].store
	if dirs, entries := s.List(testPath), s.Glob(plan.VolumesDir+"/*"+entrySuffix); len(dirs) != want || len(entries) != want {
		w.t.Errorf("%s has %q and the records %q, want %d", node, dirs, entries, want)
	}
}
