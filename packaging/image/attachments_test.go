package image_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func TestAttachmentsLastAsLongAsTheirImage(t *testing.T) {
	dir := t.TempDir()
	store, err := image.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	img, note := imagetest.New(t, store, 1), image.Attachment{MediaType: "text/plain", Content: []byte("a note")}
	wantAfter := func(what string, want int, errs ...error) {
		t.Helper()
		_, collectErr := store.Collect()
		attached, readErr := store.Attachments(img.Digest)
		if err := errors.Join(append(errs, collectErr, readErr)...); err != nil || len(attached) != want {
			t.Fatalf("after %s it has %d, want %d: %v", what, len(attached), want, err)
		}
	}
	wantAfter("the same twice", 1, store.Tag("a:1", img.Digest), store.Attach(img.Digest, note, note))

	path := filepath.Join(dir, "attachments", string(img.Digest[7:]), string(note.Digest()[7:]))
	writeErr := os.WriteFile(path, []byte("{}"), 0o600)
	if _, err := store.Attachments(img.Digest); writeErr != nil || !errors.Is(err, image.ErrCorrupt) {
		t.Errorf("a damaged one gives %v, %v", err, writeErr)
	}
	wantAfter("attaching it again", 1, store.Attach(img.Digest, note))
	wantAfter("a new name", 1, store.Tag("b:1", img.Digest), store.Untag("a:1"))
	wantAfter("its name has moved on", 1, store.Tag("b:1", imagetest.New(t, store, 2).Digest))
	wantAfter("the last name", 0, store.Untag("b:1"))
}
