package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

// This file reads an image's attachments from a registry. They are its OCI referrers, which a registry without
// that API lists under the tag sha256-HEX, and the layers of the tag sha256-HEX.sig, where cosign 2 keeps signatures.

// Attachments gives the digest behind a name in a registry, and its attachments. It fetches nothing of the image but its index.
func Attachments(ctx context.Context, ref string, access Access) (image.Digest, []image.Attachment, error) {
	location, err := name.ParseReference(ref)
	if err != nil {
		return "", nil, err
	}
	repo, top, err := openRepository(ctx, access, location)
	if err != nil {
		return "", nil, fmt.Errorf("read %s: %w", ref, err)
	}
	d := image.DigestOf(top.Manifest)
	attached, err := repo.attachments(ctx, d, &reporter{})
	if err != nil {
		return "", nil, fmt.Errorf("read the signatures of %s: %w", ref, err)
	}
	return d, attached, nil
}

// pullAttachments only warns of a registry that does not give them: an image needs none, unless trust.keys then refuses it.
func (r *repository) pullAttachments(ctx context.Context, store *image.Store, d image.Digest, progress *reporter) error {
	attached, err := r.attachments(ctx, d, progress)
	if err != nil && ctx.Err() == nil {
		progress.printf("warning: the image's signatures and SBOM could not be read: %v", err)
		return nil
	}
	return errors.Join(err, store.Attach(d, attached...))
}

// attachments passes over one that is gone, damaged or too large, so that it cannot hide the others.
func (r *repository) attachments(ctx context.Context, d image.Digest, progress *reporter) (attached []image.Attachment, _ error) {
	layers, err := r.attachedLayers(ctx, d)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, layer := range layers {
		if !slices.Contains(carriedTypes, layer.MediaType) || image.Digest(layer.Digest).Validate() != nil {
			continue
		}
		a := image.Attachment{MediaType: layer.MediaType, Annotations: layer.Annotations}
		a.Content, err = readVerified(ctx, r.readBlob, image.Digest(layer.Digest))
		if err == nil && a.TooLarge() {
			err = tooLargeError(image.MaxMetadataSize)
		}
		if isRegistryFailure(ctx, err) {
			return nil, err
		}
		if err != nil {
			progress.printf("warning: the attachment %s is left out: %v", layer.Digest, err)
			continue
		}
		total += len(a.Encode())
		if total > maxAttachedBytes {
			return nil, errTooMuchAttached
		}
		attached = append(attached, a)
	}
	return attached, nil
}

// isRegistryFailure tells a registry that cannot be read from one thing in it that is missing or unfit.
func isRegistryFailure(ctx context.Context, err error) bool {
	status := statusOf(err)
	return err != nil && (ctx.Err() != nil || isConnectionError(err) || (status != 0 && status != http.StatusNotFound))
}

func (r *repository) attachedLayers(ctx context.Context, d image.Digest) (layers []oci.Descriptor, _ error) {
	manifests, err := r.referrers(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, ref := range append(manifests, r.signatureTag(d)) {
		var manifest oci.Manifest
		err := r.access.retry(ctx, func() error {
			found, err := r.puller.Get(ctx, ref)
			if err != nil {
				return err
			}
			return json.Unmarshal(found.Manifest, &manifest)
		})
		if isRegistryFailure(ctx, err) {
			return nil, err
		}
		layers = append(layers, manifest.Layers...)
	}
	return layers, nil
}

func (r *repository) referrers(ctx context.Context, d image.Digest) (manifests []name.Reference, _ error) {
	err := r.access.retry(ctx, func() error {
		index, err := remote.Referrers(r.name.Digest(string(d)), remote.Reuse(r.puller), remote.WithContext(ctx))
		if err != nil {
			return err
		}
		listed, err := index.IndexManifest()
		if err != nil {
			return err
		}
		for _, m := range listed.Manifests {
			manifests = append(manifests, r.name.Digest(m.Digest.String()))
		}
		return nil
	})
	return manifests, err
}

func (r *repository) signatureTag(d image.Digest) name.Tag {
	return r.name.Tag(strings.Replace(string(d), ":", "-", 1) + ".sig")
}
