package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	pvhelpers "k8s.io/component-helpers/storage/volume"

	"github.com/sealer-seed/sealer/plan"
)

func TestAVolumeComesAfterItsDirectoryAndGoesAfterIt(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("db", "")
	w.settle()
	claim.Annotations[pvhelpers.AnnSelectedNode] = "w1"
	if w.provisionerPass(); len(w.volumes) > 0 {
		t.Fatal("there is a volume before its directory")
	}
	w.settle()
	volume := w.volumes[0]
	node, dir, ours := locate(volume)
	if node != "w1" || dir != "/data/volumes/pvc-uid-db_shop_db" || !ours || !pvhelpers.IsVolumeBoundToClaim(volume, claim) {
		t.Fatalf("the volume is %+v", volume)
	}
	for path, want := range map[string]fs.FileMode{string(dir): 0o700, dir.data(): 0o777} {
		if info, err := w.hosts["w1"].store.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	w.wantDirectories("w2", 0)
	w.release(volume)
	if w.provisionerPass(); len(w.volumes) == 0 {
		t.Fatal("the volume has gone before its directory")
	}
	w.settle()
	w.wantDirectories("w1", 0)
	if left := w.nodes[0].Annotations; len(w.volumes) > 0 || left[requestsAnnotation]+left[repliesAnnotation] != "" {
		t.Errorf("left %v and %v", w.volumes, left)
	}
}

func TestAClaimThatCannotBeServedIsToldWhy(t *testing.T) {
	type (
		spec  = corev1.PersistentVolumeClaimSpec
		class = storagev1.StorageClass
	)
	for words, edit := range map[string]func(*spec, *class){
		"volumeMode Block":     func(s *spec, _ *class) { s.VolumeMode = new(corev1.PersistentVolumeBlock) },
		"ReadWriteMany":        func(s *spec, _ *class) { s.AccessModes = append(s.AccessModes, corev1.ReadWriteMany) },
		"ReadOnlyMany":         func(s *spec, _ *class) { s.AccessModes[0] = corev1.ReadOnlyMany },
		"selector":             func(s *spec, _ *class) { s.Selector = &metav1.LabelSelector{} },
		"a dataSource":         func(s *spec, _ *class) { s.DataSource = &corev1.TypedLocalObjectReference{} },
		"dataSource":           func(s *spec, _ *class) { s.DataSourceRef = &corev1.TypedObjectReference{} },
		"attributes":           func(s *spec, _ *class) { s.VolumeAttributesClassName = new("fast") },
		"parameters":           func(_ *spec, c *class) { c.Parameters = map[string]string{"path": "/etc"} },
		"WaitForFirstConsumer": func(_ *spec, c *class) { c.VolumeBindingMode = new(storagev1.VolumeBindingImmediate) },
	} {
		w := newWorld(t)
		edit(&w.claim("db", "w1").Spec, w.classes[0])
		w.settle()
		w.wantWarning(words)
		w.wantDirectories("w1", 0)
	}
}

func TestOnlyClaimsOfOurClassesAreServedAndEachAsItsClassSays(t *testing.T) {
	w := newWorld(t)
	kept, theirs := ourClass(), ourClass()
	kept.Name, kept.ReclaimPolicy, kept.MountOptions = "kept", new(corev1.PersistentVolumeReclaimRetain), []string{"noexec"}
	theirs.Name, theirs.Provisioner = "theirs", "example.com/nfs"
	w.classes = append(w.classes, kept, theirs)
	for _, class := range []string{"kept", "theirs", "missing", ""} {
		w.claim("of-"+class, "w1").Spec.StorageClassName = &class
	}
	w.claim("lost", "w1").Spec.VolumeName = "pvc-uid-lost"
	w.claim("ending", "w1").DeletionTimestamp = &metav1.Time{}
	w.settle()
	w.wantDirectories("w1", 1)
	if spec := w.volumes[0].Spec; spec.PersistentVolumeReclaimPolicy != "Retain" || !slices.Equal(spec.MountOptions, kept.MountOptions) {
		t.Errorf("the volume is %+v", spec)
	}
}

func TestAClaimForANodeThatIsGoneGoesBackToTheScheduler(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("db", "w3")
	if d := w.provisionerPass(); len(d.reschedule) != 1 || d.reschedule[0] != claim {
		t.Errorf("decided %+v", d)
	}
}

func TestManyClaimsWithTheLongestNamesTakeTurns(t *testing.T) {
	w := newWorld(t)
	for i := range maxRequests + 1 {
		w.claim(fmt.Sprintf("%03d", i)+strings.Repeat("x", 250), "w1")
	}
	if d := w.provisionerPass(); len(d.requests["w1"]) != maxRequests {
		t.Errorf("asked for %d", len(d.requests["w1"]))
	}
	w.settle()
	w.wantDirectories("w1", maxRequests+1)
}

func TestADirectoryStaysWhileItsRequestWaitsItsTurn(t *testing.T) {
	w := newWorld(t)
	dir := directoryFor(testPath, w.claim("old", "w1"))
	w.provisionerPass()
	for i := range maxRequests {
		w.claim(fmt.Sprint("new-", i), "w1").CreationTimestamp = metav1.Unix(1, 0)
	}
	// The host replies just as the newer claims push the request out.
	h, asked := w.hosts["w1"], decode[request](w.nodes[0], requestsAnnotation)
	w.provisionerPass()
	made, _ := h.serve(t.Context(), asked, nil)
	h.serve(t.Context(), decode[request](w.nodes[0], requestsAnnotation), made)
	// The provisioner comes back to it before the host has withdrawn that reply.
	w.claims, w.nodes[0].Annotations[repliesAnnotation] = w.claims[:1], encode(made)
	w.provisionerPass()
	if w.volume(dir.volume()) == nil || !h.store.Exists(dir.data()) {
		t.Errorf("the API has %d volumes, and the directory exists: %t", len(w.volumes), h.store.Exists(dir.data()))
	}
}

func TestDataStaysUnlessItsOwnVolumeIsReleasedUnderDelete(t *testing.T) {
	type volume = corev1.PersistentVolume
	for name, edit := range map[string]func(*world, *volume){
		"Retain":                     func(_ *world, v *volume) { v.Spec.PersistentVolumeReclaimPolicy = "Retain" },
		"it is still bound":          func(_ *world, v *volume) { v.Status.Phase = corev1.VolumeBound },
		"it is being bound anew":     func(_ *world, v *volume) { v.Spec.ClaimRef.UID = "" },
		"the volume is deleted":      func(_ *world, v *volume) { v.DeletionTimestamp = &metav1.Time{} },
		"a restore has forgotten it": func(w *world, _ *volume) { w.volumes = nil },
		"a copy lacks the ID":        func(_ *world, v *volume) { delete(v.Annotations, idAnnotation) },
		"a copy has another name":    func(_ *world, v *volume) { v.Name = "pvc-copy" },
		"it is another's":            func(_ *world, v *volume) { v.Annotations[pvhelpers.AnnDynamicallyProvisioned] = "example.com/local" },
		"it names the parent":        func(_ *world, v *volume) { v.Spec.Local.Path = testPath },
		"it is of another host": func(_ *world, v *volume) {
			v.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0] = "w2"
		},
		"the host was installed anew": func(w *world, _ *volume) { must(t, os.RemoveAll(w.hosts["w1"].store.Path(plan.AgentDir))) },
		"the API does not answer":     func(w *world, _ *volume) { w.apiErr = errors.New("timeout") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			v, file := w.used("db")
			_, dir, _ := locate(v)
			w.release(v)
			edit(w, v)
			// The request is a stale one, or is from whoever may annotate Nodes.
			w.nodes[0].Annotations[requestsAnnotation] = encode(map[directory]request{dir: {Remove: true}})
			w.hostsPass()
			w.settle()
			w.wantData(file)
		})
	}
}

func TestAVolumeThatNamesAnyOtherPathRemovesNothing(t *testing.T) {
	w := newWorld(t)
	victim, file := w.used("db")
	_, victimDir, _ := locate(victim)
	forged, _ := w.used("mine")
	_, own, _ := locate(forged)
	w.release(forged)
	s := w.hosts["w1"].store
	must(t, os.Symlink(s.Path(string(victimDir)), s.Path(own.data()+"/"+forged.Name)))
	for _, path := range []string{victimDir.data(), own.data() + "/" + forged.Name + "/data", own.data() + "/../../" + filepath.Base(string(victimDir)) + "/data"} {
		forged.Spec.Local.Path = path
		w.settle()
		w.wantData(file)
	}
	w.wantDirectories("w1", 2)
}

func TestARequestMakesNoDirectoryOutsideThePath(t *testing.T) {
	w := newWorld(t)
	h := w.hosts["w1"]
	requests := map[directory]request{"/etc/pvc-1": {}, testPath + "/../pvc-1": {}, testPath + "/other": {}, testPath + "/pvc-1/pvc-2": {}}
	replies, _ := h.serve(t.Context(), requests, nil)
	for dir := range requests {
		if replies[dir].Error == "" || h.store.Exists(string(dir)) {
			t.Errorf("%s: %+v", dir, replies[dir])
		}
	}
}

func TestAWorkersRepliesConcernOnlyWhatItWasAsked(t *testing.T) {
	w := newWorld(t)
	released, _ := w.used("old")
	_, releasedDir, _ := locate(released)
	w.release(released)
	others, own := directoryFor(testPath, w.claim("new", "w1")), w.claim("own", "w2")
	w.nodes[1].Annotations[repliesAnnotation] = encode(map[directory]reply{
		releasedDir: {Removed: true}, others: {Made: true}, directoryFor("/etc", own): {Made: true},
		directoryFor(testPath, own): {Made: true, ID: "any\ntext"},
	})
	if d := w.provisionerPass(); len(d.create)+len(d.delete) > 0 {
		t.Errorf("decided %+v", d)
	}
	w.nodes[1].Annotations[repliesAnnotation] = "{"
	if w.settle(); own.Spec.VolumeName == "" {
		t.Error("a damaged annotation is not written anew")
	}
}

func TestLinksInAVolumeAreNotFollowed(t *testing.T) {
	w := newWorld(t)
	_, other := w.used("other")
	volume, file := w.used("db")
	must(t, os.Symlink(filepath.Dir(other), filepath.Dir(file)+"/link"))
	w.release(volume)
	w.settle()
	w.wantDirectories("w1", 1)
	w.wantData(other)
}

func TestADirectoryThatWasMovedAndLinkedStays(t *testing.T) {
	w := newWorld(t)
	volume, file := w.used("db")
	dir, moved := filepath.Dir(filepath.Dir(file)), w.hosts["w1"].store.Path("/moved")
	must(t, errors.Join(os.Rename(dir, moved), os.Symlink(moved, dir)))
	w.release(volume)
	w.settle()
	w.wantWarning("replaced by a link")
	w.wantData(file)
}

func TestARemovalWaitsForMountsInAVolumeAndOfIt(t *testing.T) {
	for _, mount := range []*mountinfo.Info{
		{Root: "/", Mountpoint: "/real/volumes/pvc-uid-db_shop_db/data/share"},
		{Root: "/volumes/pvc-uid-db_shop_db/data", Mountpoint: "/var/lib/kubelet/pods/1/volumes/db"},
	} {
		w := newWorld(t)
		volume, file := w.used("db")
		w.hosts["w1"].mounts = []*mountinfo.Info{mount}
		w.release(volume)
		w.settle()
		w.wantWarning("until " + mount.Mountpoint + " is unmounted")
		w.wantData(file)
		w.hosts["w1"].mounts = nil
		w.settle()
		w.wantDirectories("w1", 0)
	}
}

func TestLostDataDoesNotComeBackEmpty(t *testing.T) {
	w := newWorld(t)
	volume, _ := w.used("db")
	_, dir, _ := locate(volume)
	w.reimage("w1")
	// A backup was taken before the request was withdrawn.
	for _, earlier := range []map[directory]reply{nil, {dir: {Made: true}}} {
		w.nodes[0].Annotations[requestsAnnotation] = encode(map[directory]request{dir: {Claim: "shop/db"}})
		w.nodes[0].Annotations[repliesAnnotation] = encode(earlier)
		w.hostsPass()
		w.settle()
		w.wantDirectories("w1", 0)
	}
	w.release(volume)
	if w.settle(); len(w.volumes) > 0 {
		t.Errorf("a volume with no data outlives its claim: %s", w.warned)
	}
}

func TestAClaimThatARestoreUnbindsGetsItsDataBack(t *testing.T) {
	for _, reinstalled := range []bool{false, true} {
		w := newWorld(t)
		before, file := w.used("db")
		w.volumes, w.claims[0].Spec.VolumeName = nil, ""
		if reinstalled {
			must(t, os.RemoveAll(w.hosts["w1"].store.Path(plan.AgentDir)))
		}
		w.settle()
		w.wantData(file)
		if w.volumes[0].Spec.Local.Path != before.Spec.Local.Path {
			t.Errorf("it is now in %s", w.volumes[0].Spec.Local.Path)
		}
		w.release(w.volumes[0])
		w.settle()
		if _, err := os.Stat(file); (err == nil) != reinstalled {
			t.Errorf("reinstalled %t, and without its claim the data gives %v", reinstalled, err)
		}
	}
}

func TestAHostWaitsForItsDisk(t *testing.T) {
	w := newWorld(t)
	volume, _ := w.used("old")
	h := w.hosts["w1"]
	mount := h.unmount(t)
	w.release(volume)
	claim := w.claim("new", "w1")
	w.settle()
	w.wantWarning(provisioningFailed + ": w1: the disk that held /data/volumes is not mounted at /data")
	w.wantWarning(deletionFailed + ": w1: the disk that held")
	if listed, err := OnHost(h.store.Machine); len(listed) != 1 || listed[0].Claim != "shop/old" || len(w.volumes) != 1 {
		t.Errorf("listed %v, %v; the API has %v", listed, err, w.volumes)
	}
	mount()
	w.settle()
	w.wantDirectories("w1", 1)
	if claim.Spec.VolumeName == "" || len(w.volumes) != 1 {
		t.Errorf("the API has %v", w.volumes)
	}
}

func TestAVolumeThatANewMountHidesIsNotTakenForRemoved(t *testing.T) {
	w := newWorld(t)
	volume, _ := w.used("db")
	h := w.hosts["w1"]
	must(t, errors.Join(os.Rename(h.store.Path(testPath), h.store.Path("/hidden")), os.Mkdir(h.store.Path(testPath), 0o755)))
	h.disks = append(h.disks, testPath)
	w.release(volume)
	w.settle()
	w.wantWarning("hidden by the mount at " + testPath)
}

func TestANewPathIsForNewVolumesOnceTheHostHasItToo(t *testing.T) {
	w := newWorld(t)
	old, file := w.used("old")
	w.path = "/data/other"
	claim := w.claim("new", "w1")
	w.settle()
	w.wantWarning("this host has its volumes in " + testPath)
	w.hosts["w1"].Path = w.path
	w.settle()
	w.wantData(file)
	if path := w.volume(claim.Spec.VolumeName).Spec.Local.Path; !strings.HasPrefix(path, "/data/other/") {
		t.Errorf("the new volume is in %s", path)
	}
	w.release(old)
	w.settle()
	if left := w.hosts["w1"].store.List(testPath); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestADirectoryWhoseClaimWentBeforeItWasBoundGoesOnlyIfEmpty(t *testing.T) {
	w := newWorld(t)
	w.claim("empty", "w1")
	used := directoryFor(testPath, w.claim("used", "w1"))
	w.provisionerPass()
	w.hostsPass()
	file := w.hosts["w1"].store.Path(used.data() + "/rows")
	must(t, os.WriteFile(file, []byte("data"), 0o600))
	w.claims = nil
	w.settle()
	w.wantDirectories("w1", 1)
	w.wantData(file)
}

func TestAKillAtAnyPointIsMadeUpFor(t *testing.T) {
	// Each is what a kill leaves of the directory, beside its record.
	for _, left := range []string{"", "/", "/new", "/data", "/removing/half"} {
		w := newWorld(t)
		s := w.hosts["w1"].store
		dir := directoryFor(testPath, w.claim("db", "w1"))
		leave := func() {
			must(t, os.RemoveAll(s.Path(string(dir))))
			if left != "" {
				must(t, os.MkdirAll(s.Path(string(dir)+left), 0o700))
			}
		}
		_, err := s.create(dir, "shop/db")
		must(t, err)
		if left != "/data" {
			leave()
		}
		w.settle()
		if info, err := s.Stat(dir.data()); err != nil || info.Mode().Perm() != 0o777 || len(w.volumes) != 1 {
			t.Fatalf("after %q: %v, %v: %s", left, info, err, w.warned)
		}
		leave()
		w.release(w.volumes[0])
		w.settle()
		w.wantDirectories("w1", 0)
	}
}

func TestAPathThatIsUnfitIsRefused(t *testing.T) {
	for words, spoil := range map[string]func(h *testHost, dir string) error{
		"is not a directory": func(_ *testHost, dir string) error { return os.WriteFile(dir, nil, 0o600) },
		"leads nowhere":      func(_ *testHost, dir string) error { return os.Symlink(dir+"-missing", dir) },
		"others than root":   func(_ *testHost, dir string) error { return errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o777)) },
		"a reboot empties": func(h *testHost, _ string) error {
			h.mounts = []*mountinfo.Info{{Mountpoint: "/", FSType: "tmpfs"}}
			return nil
		},
		"read-only": func(h *testHost, _ string) error {
			h.mounts = []*mountinfo.Info{{Mountpoint: "/", Options: "rw", VFSOptions: "ro,errors=remount-ro"}}
			return nil
		},
	} {
		h := newWorld(t).hosts["w1"]
		must(t, spoil(h, h.store.Path(testPath)))
		wantError(t, CheckPath(h.store.Machine, testPath), words)
	}
}

func TestOurClassIsTheDefaultWhileNoOtherIs(t *testing.T) {
	const unchanged = "unchanged"
	for _, c := range []struct{ ours, rival, want string }{
		{"", "", "true"}, {"true", "", unchanged}, {"false", "", unchanged},
		{"", defaultAnnotation, unchanged}, {"true", defaultAnnotation, ""}, {"true", betaDefaultAnnotation, ""},
	} {
		ours, other := ourClass(), &storagev1.StorageClass{}
		ours.Annotations, other.Annotations = map[string]string{defaultAnnotation: c.ours}, map[string]string{c.rival: "true"}
		classes := []*storagev1.StorageClass{other, ours}
		class, got := defaultMark(classes)
		if class == nil {
			got = unchanged
		}
		if err := checkClasses(classes); got != c.want || (err == nil) != (got == unchanged) {
			t.Errorf("%+v: got %q, and %v", c, got, err)
		}
	}
	wantError(t, checkClasses(nil), "no StorageClass")
}

func TestAMasterThatHasNeverServedVolumesDoesNotWaitForTheAPI(t *testing.T) {
	m := newWorld(t).hosts["w1"].store.Machine
	root := m.Root
	_, err := InCluster(t.Context(), root, root.Path("/admin.conf"))
	wantError(t, err, "never served")
	// The step does this before it turns the service on. The path is on the root file system.
	must(t, CheckPath(m, plan.AgentDir+"-volumes"))
	_, err = InCluster(t.Context(), root, root.Path("/admin.conf"))
	wantError(t, err, "admin.conf")
}
