package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/signing"
)

// pushAttachments follows the image's index. A registry that refuses them fails the push only if that would lose a signature.
func pushAttachments(ctx context.Context, store *image.Store, img *image.Image, access Access, to name.Repository, lines *reporter) error {
	attached, err := outgoing(ctx, store, img)
	if err != nil {
		return err
	}
	err = addAttachments(ctx, access, to.Digest(string(img.Digest)), attached)
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil && len(signing.Signatures(img.Digest, attached)) == 0:
		lines.printf("warning: the image is pushed without its SBOM: %v", err)
		return nil
	}
	return fmt.Errorf("its signatures: %w", err)
}

// addAttachments sends those that the registry lacks, and keeps those that it has.
func addAttachments(ctx context.Context, access Access, location name.Digest, attached []image.Attachment) error {
	repo, top, err := openRepository(ctx, access, location)
	if err != nil {
		return err
	}
	d := image.Digest(location.DigestStr())
	subject := oci.Descriptor{MediaType: string(top.MediaType), Digest: digest.Digest(d), Size: top.Size}
	held, err := repo.attachments(ctx, d, &reporter{})
	missing := missingFrom(held, attached)
	if err != nil || len(missing) == 0 {
		return err
	}
	for _, a := range missing {
		if err := access.retry(ctx, func() error { return repo.add(ctx, subject, a) }); err != nil {
			return err
		}
	}
	// Two clients that add to one tag at once can undo each other's work.
	return access.retry(ctx, func() error {
		held, err := repo.attachments(ctx, d, &reporter{})
		if err == nil && len(missingFrom(held, missing)) > 0 {
			return errNotListed
		}
		return err
	})
}

// errNotListed counts as a failed connection so that it is tried again, as a registry may be slow to list referrers.
var errNotListed = connectionError{errors.New("the registry took them, but does not list them with the image; push again")}

func (r *repository) add(ctx context.Context, subject oci.Descriptor, a image.Attachment) error {
	pusher, err := remote.NewPusher(r.access.clientOptions()...)
	if err != nil {
		return err
	}
	layer := static.NewLayer(a.Content, types.MediaType(a.MediaType))
	if a.MediaType == signing.MediaTypeSimpleSigning {
		return r.addToSignatureTag(ctx, pusher, image.Digest(subject.Digest), mutate.Addendum{Layer: layer, Annotations: a.Annotations})
	}
	for _, blob := range []v1.Layer{static.NewLayer(oci.DescriptorEmptyJSON.Data, oci.MediaTypeEmptyJSON), layer} {
		if err := pusher.Upload(ctx, r.name, blob); err != nil {
			return err
		}
	}
	manifest := referrerManifest(subject, a, time.Now())
	return pusher.Put(ctx, r.name.Digest(string(image.DigestOf(manifest))), manifest)
}

func (r *repository) addToSignatureTag(ctx context.Context, pusher *remote.Pusher, d image.Digest, signature mutate.Addendum) error {
	signatures, err := remote.Image(r.signatureTag(d), remote.Reuse(r.puller), remote.WithContext(ctx))
	if statusOf(err) == http.StatusNotFound {
		signatures, err = mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
	}
	if err != nil {
		return err
	}
	if signatures, err = mutate.Append(signatures, signature); err != nil {
		return err
	}
	return pusher.Push(ctx, r.signatureTag(d), signatures)
}

// referrerManifest is annotated as cosign's are. The time in it makes each try a new manifest.
func referrerManifest(subject oci.Descriptor, a image.Attachment, now time.Time) artifactManifest {
	config := oci.DescriptorEmptyJSON
	config.Data = nil
	layer := oci.Descriptor{
		MediaType:   a.MediaType,
		Digest:      digest.FromBytes(a.Content),
		Size:        int64(len(a.Content)),
		Annotations: a.Annotations,
	}
	manifest := oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, ArtifactType: a.MediaType,
		Config: config, Layers: []oci.Descriptor{layer}, Subject: &subject,
		Annotations: map[string]string{oci.AnnotationCreated: now.UTC().Format(time.RFC3339Nano)},
	}
	if claim := signing.ClaimOf(a, image.Digest(subject.Digest)); claim.PredicateType != "" {
		manifest.Annotations["dev.sigstore.bundle.content"] = "dsse-envelope"
		manifest.Annotations["dev.sigstore.bundle.predicateType"] = claim.PredicateType
	}
	data, _ := json.Marshal(manifest) // texts and numbers always encode
	return data
}

// artifactManifest shows an OCI image manifest to the registry client.
type artifactManifest []byte

func (m artifactManifest) RawManifest() ([]byte, error)      { return m, nil }
func (artifactManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
