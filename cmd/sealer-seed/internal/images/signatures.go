package images

import (
	"context"
	"fmt"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/sbom"
	"github.com/sealer-seed/sealer/packaging/signing"
)

// Sign attaches an image's SBOM, an attestation of that, and a signature. It adds nothing that the key has made before.
func (s *Store) Sign(ctx context.Context, img *image.Image, key signing.PrivateKey) error {
	attached, err := s.Attachments(img.Digest)
	if err != nil {
		return err
	}
	list, err := sbom.Of(ctx, s.Store, img)
	if err != nil {
		return err
	}
	added, err := key.Sign(img.Digest, list.Content, attached)
	if err != nil {
		return err
	}
	return s.Attach(img.Digest, append(added, list)...)
}

// Verify gives the key, among these, that has signed an image. It also checks that the store's layers are those that were signed.
func (s *Store) Verify(ctx context.Context, img *image.Image, keys []string) (key string, _ error) {
	attached, err := s.Attachments(img.Digest)
	if err != nil {
		return "", err
	}
	if _, key, err = signing.Verify(img.Digest, keys, signing.Signatures(img.Digest, attached)...); err != nil {
		return "", err
	}
	for _, b := range img.Blobs() {
		if _, err := s.VerifyBlob(b.Digest); err != nil {
			return "", fmt.Errorf("the signature holds, but a layer here does not: %w; pull or load the image again", err)
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
	}
	return key, nil
}
