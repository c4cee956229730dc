package source

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/packaging/signing/signingtest"
)

// signedImage has two bundles, and two signatures in cosign 2's format.
func signedImage(t *testing.T) (*image.Store, *image.Image) {
	store := newStore(t)
	img := imagetest.New(t, store, 1)
	check(t, store.Attach(img.Digest, signingtest.Sign(t, signingtest.NewKey(t), img.Digest)...))
	for _, value := range []string{"b25l", "dHdv"} {
		annotations := map[string]string{"dev.cosignproject.cosign/signature": value}
		check(
			t,
			store.Attach(img.Digest, image.Attachment{MediaType: signing.MediaTypeSimpleSigning, Annotations: annotations, Content: []byte("{}")}),
		)
	}
	return store, img
}

// wantCarried wants all that one store has in another, and the SBOM.
func wantCarried(t *testing.T, from, to *image.Store, d image.Digest) {
	t.Helper()
	sent, err := from.Attachments(d)
	check(t, err)
	got, err := to.Attachments(d)
	check(t, err)
	if lost := missingFrom(got, sent); len(lost) > 0 || len(got) != len(sent)+1 {
		t.Errorf("%d attachments came, and %d of %d are lost", len(got), len(lost), len(sent))
	}
}

func pulled(t *testing.T, ref string) (store *image.Store, said string) {
	t.Helper()
	store = newStore(t)
	_, err := Pull(t.Context(), store, ref, quickRetries, func(line string) { said += line + "\n" })
	check(t, err)
	return store, said
}

func TestAttachmentsCrossInAnArchive(t *testing.T) {
	store, img := signedImage(t)
	path, content := save(t, store, img, nil)
	inside := newStore(t)
	_, err := loadArchive(t, inside, path)
	check(t, err)
	wantCarried(t, store, inside, img.Digest)
	if _, again := save(t, inside, img, nil); !bytes.Equal(content, again) {
		t.Error("the archive differs once it is loaded and saved again")
	}

	later := newStore(t)
	imagetest.New(t, later, 1)
	onlySignatures, _ := save(t, store, img, img)
	_, err = loadArchive(t, later, onlySignatures)
	check(t, err)
	wantCarried(t, store, later, img.Digest)

	check(t, os.WriteFile(path, bytes.Replace(content, []byte("b25l"), []byte("b25m"), 1), 0o600))
	_, err = loadArchive(t, inside, path)
	wantMessage(t, err, "the archive is damaged")
}

func TestAttachmentsCrossARegistryWithOrWithoutReferrers(t *testing.T) {
	store, img := signedImage(t)
	for _, referrers := range []bool{true, false} {
		u := newServer(t)
		u.registry = registry.New(registry.WithReferrersSupport(referrers), registry.Logger(log.New(io.Discard, "", 0)))
		ref := u.host + "/team/cluster:1"
		check(t, Push(t.Context(), store, img, ref, quickRetries, nil))
		inside, _ := pulled(t, ref)
		wantCarried(t, store, inside, img.Digest)

		// One who lacks the others' signatures adds to them, and sends nothing twice.
		second := newStore(t)
		imagetest.New(t, second, 1)
		added := signingtest.Sign(t, signingtest.NewKey(t), img.Digest)
		check(t, second.Attach(img.Digest, added...))
		for range 2 {
			check(t, Push(t.Context(), second, img, ref, quickRetries, nil))
		}
		if d, all, err := Attachments(t.Context(), ref, quickRetries); err != nil || d != img.Digest || len(all) != 5+len(added) {
			t.Errorf("with referrers %t, %s has %d attachments: %v", referrers, d, len(all), err)
		}
	}
}

func refusing(status int, on *atomic.Bool, method, pathPart string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		hit := on.Load() && r.Method == method && strings.Contains(r.URL.Path, pathPart)
		if hit {
			w.WriteHeader(status)
		}
		return hit
	}
}

func TestAPushThatLosesItsSignaturesLeavesNoNameAndIsResumed(t *testing.T) {
	store, img := signedImage(t)
	// The registry refuses the tag that lists referrers, or loses it to another client.
	for _, status := range []int{http.StatusForbidden, http.StatusCreated} {
		u, broken := newServer(t), new(atomic.Bool)
		ref := u.host + "/team/cluster:1"
		broken.Store(true)
		refuse := refusing(status, broken, http.MethodPut, "/manifests/sha256-")
		u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			return !strings.HasSuffix(r.URL.Path, ".sig") && refuse(w, r)
		}
		wantMessage(t, Push(t.Context(), store, img, ref, quickRetries, nil), "its signatures")
		if tags, err := Tags(t.Context(), u.host+"/team/cluster", quickRetries); err != nil || slices.Contains(tags, "1") {
			t.Errorf("the tags are %q: %v", tags, err)
		}
		broken.Store(false)
		check(t, Push(t.Context(), store, img, ref, quickRetries, nil))
		inside, _ := pulled(t, ref)
		wantCarried(t, store, inside, img.Digest)
	}
}

func TestARegistryThatRefusesReferrersStillServesUnsignedImages(t *testing.T) {
	u, store, broken := newServer(t), newStore(t), new(atomic.Bool)
	broken.Store(true)
	u.intercept = refusing(http.StatusMethodNotAllowed, broken, http.MethodGet, "/referrers/")
	ref, pushed := u.host+"/team/cluster:1", ""
	check(t, Push(t.Context(), store, imagetest.New(t, store, 1), ref, quickRetries, func(line string) { pushed += line }))
	if _, said := pulled(t, ref); !strings.Contains(pushed, "without its SBOM") || !strings.Contains(said, "could not be read") {
		t.Errorf("push said %q, and pull %q", pushed, said)
	}
}

func TestAnAttachmentThatIsGoneHidesNoOther(t *testing.T) {
	store, img := signedImage(t)
	u, gone := newServer(t), new(atomic.Bool)
	u.intercept = refusing(http.StatusNotFound, gone, http.MethodGet, "/blobs/"+string(image.DigestOf([]byte("{}"))))
	check(t, Push(t.Context(), store, img, u.host+"/cluster:1", quickRetries, nil))
	gone.Store(true)
	inside, said := pulled(t, u.host+"/cluster:1")
	if got, err := inside.Attachments(img.Digest); err != nil || len(got) != 3 || !strings.Contains(said, "is left out") {
		t.Errorf("%d came: %v\n%s", len(got), err, said)
	}
}
