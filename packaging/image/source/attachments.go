package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/sbom"
	"github.com/sealer-seed/sealer/packaging/signing"
)

// annotationAttachments, on an archive's index.json, lists the blobs that are attachments. As entries of the
// index they would make the first release refuse the archive.
const annotationAttachments = "io.sealer.cluster.archive.attachments"

// maxAttachedBytes bounds the attachments of one image together, which are held in memory.
const maxAttachedBytes = 32 << 20

var errTooMuchAttached = fmt.Errorf("the image's signatures and SBOMs take over %d MiB; remove some", maxAttachedBytes>>20)

// carriedTypes are the media types of the attachments that travel with an image.
var carriedTypes = []string{signing.MediaTypeBundle, signing.MediaTypeSimpleSigning, sbom.MediaType, "application/spdx+json"}

// outgoing gives the attachments that leave the store with an image: those that it has, and its SBOM.
func outgoing(ctx context.Context, store *image.Store, img *image.Image) ([]image.Attachment, error) {
	attached, err := store.Attachments(img.Digest)
	if err != nil {
		return nil, err
	}
	own, err := sbom.Of(ctx, store, img)
	if err != nil {
		return nil, withStoreRemedy(err)
	}
	// One that nothing could load must not keep the image from leaving.
	if !own.TooLarge() {
		attached = append(attached, missingFrom(attached, []image.Attachment{own})...)
	}
	// The order is that of a store, so an archive that is loaded and saved again stays the same.
	slices.SortFunc(attached, func(a, b image.Attachment) int { return strings.Compare(string(a.Digest()), string(b.Digest())) })
	return attached, nil
}

// missingFrom gives those of the wanted attachments that are not held.
func missingFrom(held, wanted []image.Attachment) []image.Attachment {
	digests := map[image.Digest]bool{}
	for _, a := range held {
		digests[a.Digest()] = true
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(a image.Attachment) bool { return digests[a.Digest()] })
}

// loadAttachments copies an archive's into the store.
func (a *Archive) loadAttachments(ctx context.Context, store *image.Store) error {
	for listed := range strings.FieldsFuncSeq(a.attachments, func(r rune) bool { return r == ',' }) {
		d := image.Digest(listed)
		if d.Validate() != nil || a.entries[blobPath(d)] == nil {
			return fmt.Errorf("it lacks the attachment %.80q; make the archive again", listed)
		}
		data, err := readVerified(ctx, a.readBlob, d)
		if err != nil {
			return err
		}
		attachment, err := image.DecodeAttachment(data)
		if err != nil {
			return fmt.Errorf("attachment %s: %w", d, err)
		}
		if err := store.Attach(a.Digest, attachment); err != nil {
			return err
		}
	}
	return nil
}
