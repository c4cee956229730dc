package source

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/lists"
)

// Save writes an image and its attachments as an archive, and returns the archive's size. Unless since is the zero
// Entry, that image's layers are left out. Either Reference may be empty. The file at path is
// replaced only by a whole archive, in which every blob was verified.
func Save(ctx context.Context, store *image.Store, saved, since image.Entry, path string) (size int64, err error) {
	err = userfiles.Replace(path, 0o644, func(file *os.File) (err error) {
		if err = writeArchive(ctx, tar.NewWriter(file), store, saved, since); err == nil {
			size, err = file.Seek(0, io.SeekCurrent)
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("save %s: %w", path, err)
	}
	return size, nil
}

// writeArchive puts the index last, so that an archive which is cut anywhere has none.
func writeArchive(ctx context.Context, w *tar.Writer, store *image.Store, saved, since image.Entry) error {
	root, err := store.ReadMetadata(saved.Image.Digest)
	if err != nil {
		return err
	}
	listed := oci.Descriptor{MediaType: oci.MediaTypeImageIndex, Digest: digest.Digest(saved.Image.Digest), Size: int64(len(root))}
	if saved.Reference != "" {
		listed.Annotations = map[string]string{oci.AnnotationRefName: saved.Reference}
	}
	annotations := map[string]string{annotationArchive: archiveVersion}
	blobs := digestsOf(saved.Image)
	if since.Image != nil {
		annotations[annotationSince] = strings.TrimPrefix(since.Reference+"@"+string(since.Image.Digest), "@")
		for _, old := range since.Image.Blobs() {
			blobs = lists.Without(blobs, old.Digest)
		}
	}

	if err := addJSON(w, oci.ImageLayoutFile, oci.ImageLayout{Version: oci.ImageLayoutVersion}); err != nil {
		return err
	}
	for _, d := range blobs {
		if err := addBlob(ctx, w, store, d); err != nil {
			return withStoreRemedy(err)
		}
	}
	if annotations[annotationAttachments], err = addAttachmentBlobs(ctx, w, store, saved.Image); err != nil {
		return err
	}
	index := image.NewLayoutIndex([]oci.Descriptor{listed}, annotations)
	return errors.Join(addJSON(w, oci.ImageIndexFile, index), w.Close())
}

// addAttachmentBlobs returns the value of annotationAttachments.
func addAttachmentBlobs(ctx context.Context, w *tar.Writer, store *image.Store, img *image.Image) (string, error) {
	attached, err := outgoing(ctx, store, img)
	if err != nil {
		return "", err
	}
	var digests []string
	for _, a := range attached {
		if err := addJSON(w, blobPath(a.Digest()), a); err != nil {
			return "", err
		}
		digests = append(digests, string(a.Digest()))
	}
	return strings.Join(digests, ","), nil
}

func addBlob(ctx context.Context, w *tar.Writer, store *image.Store, d image.Digest) error {
	blob, err := store.OpenBlob(d)
	if err != nil {
		return err
	}
	defer blob.Close()
	info, err := blob.Stat()
	if err != nil {
		return err
	}
	verifier := digest.Digest(d).Verifier()
	if err = addFile(w, blobPath(d), info.Size(), io.TeeReader(contextReader{ctx, blob}, verifier)); err == nil && !verifier.Verified() {
		err = fmt.Errorf("%s: %w", blob.Name(), image.ErrCorrupt)
	}
	return err
}

func addJSON(w *tar.Writer, name string, value any) error {
	data, _ := json.Marshal(value) // texts and numbers always encode
	return addFile(w, name, int64(len(data)), bytes.NewReader(data))
}

func addFile(w *tar.Writer, name string, size int64, content io.Reader) error {
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(w, content)
	return err
}

func withStoreRemedy(err error) error {
	if errors.Is(err, image.ErrNotFound) || errors.Is(err, image.ErrCorrupt) {
		return fmt.Errorf("%w; build, pull or load the image again", err)
	}
	return err
}
