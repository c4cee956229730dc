package source

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
)

func loadArchive(t *testing.T, store *image.Store, path string) (*image.Image, error) {
	archive, err := OpenArchive(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	return archive.Load(t.Context(), store)
}

func save(t *testing.T, store *image.Store, img, since *image.Image) (path string, content []byte) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "image.tar")
	size, err := Save(t.Context(), store, image.Entry{Reference: "k8s:new", Image: img}, image.Entry{Reference: "k8s:old", Image: since}, path)
	check(t, err)
	content, err = os.ReadFile(path)
	check(t, err)
	if size != int64(len(content)) {
		t.Fatalf("Save says %d bytes, and wrote %d", size, len(content))
	}
	return path, content
}

func TestSaveSinceHoldsOnlyWhatChanged(t *testing.T) {
	store := newStore(t)
	old := imagetest.New(t, store, 1)
	kubelet, err := store.PutFile("kubelet", image.Kubernetes, strings.NewReader("a newer kubelet"))
	check(t, err)
	files := slices.DeleteFunc(old.Files("amd64"), func(f image.File) bool { return f.Name == "kubelet" })
	next, err := store.Assemble(image.Contents{
		Versions:   image.Versions{Kubernetes: "v1.34.4", EtcdTag: old.EtcdTag, CoreDNSTag: old.CoreDNSTag, PauseTag: old.PauseTag},
		Files:      map[string][]image.File{"amd64": append(files, kubelet)},
		Containers: map[string][]image.Container{"amd64": old.Containers("amd64", plan.Master)},
	})
	check(t, err)
	whole, _ := save(t, store, old, nil)
	changes, content := save(t, store, next, old)
	if len(content) > 64<<10 {
		t.Errorf("the changes take %d bytes", len(content))
	}

	inside := newStore(t)
	_, err = loadArchive(t, inside, changes)
	wantMessage(t, err, "only what changed since", "k8s:old@"+string(old.Digest), "load that image first")
	for _, path := range []string{whole, changes} {
		_, err = loadArchive(t, inside, path)
		check(t, err)
	}
	wantAllLayers(t, inside, next)
}

// The store that saved an archive has every blob, and must refuse a bad one all the same.
func TestDamagedOrCutArchivesAreRefused(t *testing.T) {
	store := newStore(t)
	img := imagetest.New(t, store, 1)
	path, content := save(t, store, img, nil)
	if _, again := save(t, store, img, nil); !bytes.Equal(content, again) {
		t.Error("two archives of one image differ")
	}
	refused := func(data []byte, words string) {
		t.Helper()
		check(t, os.WriteFile(path, data, 0o600))
		for _, into := range []*image.Store{store, newStore(t)} {
			_, err := loadArchive(t, into, path)
			wantMessage(t, err, "image.tar", words)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, d := range append(img.Metadata(), img.Blobs()[0].Digest) {
		const headerSize = 512
		start := bytes.Index(content, []byte(blobPath(d)))
		damaged := slices.Clone(content)
		damaged[start+headerSize+random.IntN(100)] ^= 1
		refused(damaged, "the archive is damaged")
		refused(content[:start], "not a complete")
	}
	for range 10 {
		refused(content[:random.IntN(len(content)-2048)], "not a complete")
	}
	refused(nil, "not a complete")
	refused(bytes.Replace(content, []byte(annotationArchive+`":"1"`), []byte(annotationArchive+`":"2"`), 1), "use a newer release")
}

func TestAFailedSaveKeepsTheOldArchive(t *testing.T) {
	dir, img := taggedLayout(t)
	store, err := image.Open(dir)
	check(t, err)
	path, before := save(t, store, img, nil)
	check(t, os.WriteFile(filepath.Join(dir, blobPath(img.Blobs()[3].Digest)), []byte("rot"), 0o600))
	_, err = Save(t.Context(), store, image.Entry{Image: img}, image.Entry{}, path)
	wantMessage(t, err, "does not match its digest", "load the image again")
	after, err := os.ReadFile(path)
	check(t, err)
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 || !bytes.Equal(before, after) {
		t.Errorf("the directory holds %v, and the archive %d bytes of %d", left, len(after), len(before))
	}
}

func TestLoadArchive(t *testing.T) {
	dir, img := taggedLayout(t)
	var entries []entry
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, entry{name: "./" + name, data: data})
		return err
	}))
	outside := t.TempDir()
	load := func(t *testing.T, data []byte) (*image.Store, *image.Image, error) {
		path := filepath.Join(t.TempDir(), "image.tar")
		check(t, os.WriteFile(path, data, 0o600))
		store, err := image.Open(filepath.Join(outside, "store"))
		check(t, err)
		t.Cleanup(func() { check(t, os.RemoveAll(filepath.Join(outside, "store"))) })
		got, err := loadArchive(t, store, path)
		return store, got, err
	}

	t.Run("stray entries write nothing", func(t *testing.T) {
		store, got, err := load(t, tarOf(t, slices.Concat([]entry{
			{name: "../escaped", data: []byte("x")},
			{name: filepath.Join(outside, "absolute"), data: []byte("x")},
			{name: "link", link: outside}, {name: "link/through", data: []byte("x")},
		}, entries)))
		check(t, err)
		wantAllLayers(t, store, img)
		if found, err := os.ReadDir(outside); err != nil || len(found) != 1 || got.Digest != img.Digest {
			t.Errorf("loaded %s; beside the store: %v, %v", got.Digest, found, err)
		}
	})

	layer := "./blobs/" + strings.Replace(string(img.Blobs()[0].Digest), ":", "/", 1)
	replacing := func(with entry) []byte {
		others := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.name == with.name })
		return tarOf(t, append(others, with))
	}
	for want, data := range map[string][]byte{
		"does not match its digest": replacing(entry{name: layer, data: []byte("other")}),
		"lacks blob":                replacing(entry{name: layer, link: filepath.Join(dir, layer)}),
		"holds 0 images":            replacing(entry{name: "./index.json", data: []byte("{}")}),
		"not a cluster image":       tarOf(t, []entry{{name: "manifest.json"}}),
		"not a complete":            tarOf(t, entries)[:1<<20],
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := load(t, data)
			wantMessage(t, err, "image.tar", want)
		})
	}
}

func TestNoFlippedBitChangesWhatAnArchiveSaysOfItself(t *testing.T) {
	store := newStore(t)
	img := imagetest.New(t, store, 1)
	path, content := save(t, store, img, img)
	sound, err := OpenArchive(path)
	check(t, err)
	defer sound.Close()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	_, start, size := sound.entries["index.json"].Outer()
	for offset := start; offset < start+size; offset++ {
		_, err := file.WriteAt([]byte{content[offset] ^ 1}, offset)
		check(t, err)
		if got, err := OpenArchive(path); err == nil {
			check(t, got.Close())
			if !slices.Equal(got.Names, sound.Names) || got.Digest != sound.Digest || (got.since != sound.since && got.since != "") {
				t.Errorf("it opens as %s, %s, since %s", got.Names, got.Digest, got.since)
			}
		}
		_, err = file.WriteAt(content[offset:offset+1], offset)
		check(t, err)
	}
}
