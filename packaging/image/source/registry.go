package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/sealer-seed/sealer/packaging/image"
)

// repository reads from one repository of a registry, with the Docker keychain's credentials.
type repository struct {
	name   name.Repository
	access Access
	puller *remote.Puller
}

func (a Access) clientOptions() []remote.Option {
	keychain := cmp.Or[authn.Keychain](a.keychain, authn.DefaultKeychain)
	return []remote.Option{
		remote.WithTransport(a), remote.WithAuthFromKeychain(keychain), remote.WithUserAgent("sealer-seed"),
		// With defaultFirstBackoff this is the client's own default.
		remote.WithRetryBackoff(remote.Backoff{Duration: 2 * cmp.Or(a.firstBackoff, defaultFirstBackoff), Factor: 3, Jitter: 0.1, Steps: 3}),
	}
}

// toReference is toRegistry for an image's name.
func (a Access) toReference(ref name.Reference) (Access, name.Reference) {
	repository := ref.Context()
	a, repository.Registry = a.toRegistry(repository.Registry)
	if _, pinned := ref.(name.Digest); pinned {
		return a, repository.Digest(ref.Identifier())
	}
	return a, repository.Tag(ref.Identifier())
}

// openRepository also returns the manifest of ref. Each attempt has a new
// Puller, because one remembers a failed handshake.
func openRepository(ctx context.Context, access Access, ref name.Reference) (*repository, *remote.Descriptor, error) {
	access, ref = access.toReference(ref)
	r := &repository{name: ref.Context(), access: access}
	var top *remote.Descriptor
	err := access.retry(ctx, func() (err error) {
		r.puller, err = remote.NewPuller(access.clientOptions()...)
		if err == nil {
			top, err = r.puller.Get(ctx, ref)
		}
		return err
	})
	return r, top, err
}

// readManifest is the blobReader for manifests, which a registry keeps apart from other blobs.
func (r *repository) readManifest(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	return r.access.retry(ctx, func() error {
		desc, err := r.puller.Get(ctx, r.name.Digest(string(d)))
		if err != nil {
			return err
		}
		return consume(bytes.NewReader(desc.Manifest))
	})
}

// readBlob calls consume again if the transfer breaks.
func (r *repository) readBlob(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	return r.access.retry(ctx, func() error {
		layer, err := r.puller.Layer(ctx, r.name.Digest(string(d)))
		if err != nil {
			return err
		}
		body, err := layer.Compressed()
		if err != nil {
			return err
		}
		defer body.Close()
		return consume(body)
	})
}

// withRegistryRemedy adds what to do, where the failure tells.
func withRegistryRemedy(err error, registry name.Registry, otherwise string) error {
	switch status := statusOf(err); {
	case refusesArtifacts(err):
		return fmt.Errorf("%w; this registry does not take OCI artifacts such as a cluster image, and no login changes that "+
			"(Alibaba Cloud's Personal Edition is one such); use another registry, or `sealer-seed save`", err)
	case isPrivateRedirect(err):
		return fmt.Errorf("%w; the registry points to a token service or a blob store by a private IP address, which is not followed; "+
			"give that address a DNS name or a line in /etc/hosts, and put the name in the registry's settings", err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w; check the name, and log in with sealer-seed login %s", err, registry.RegistryStr())
	case status == http.StatusNotFound:
		return fmt.Errorf("%w; check the name and tag, or %s", err, otherwise)
	case isUntrusted(err):
		return fmt.Errorf("%w; name the registry's CA with --ca-file or SEALER_CA_FILE", err)
	case isPlainHTTP(err):
		return fmt.Errorf(
			"%w; if the registry has no TLS, say so with --plain-http or SEALER_PLAIN_HTTP=%s, or write a mirror with http://",
			err,
			registry.RegistryStr(),
		)
	case status != 0 || isConnectionError(err):
		return fmt.Errorf("%w; check the network and HTTPS_PROXY, or %s", err, otherwise)
	}
	return err
}

// refusesArtifacts reports whether a registry has refused a manifest for its media types.
func refusesArtifacts(err error) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	if !ok || refusal.Request == nil || refusal.Request.Method != http.MethodPut ||
		!strings.Contains(refusal.Request.URL.Path, "/manifests/") {
		return false
	}
	invalid := slices.ContainsFunc(refusal.Errors, func(d transport.Diagnostic) bool { return d.Code == transport.ManifestInvalidErrorCode })
	return invalid || refusal.StatusCode == http.StatusUnsupportedMediaType || strings.Contains(refusal.Error(), "unknown manifest class")
}

// isPrivateRedirect knows the registry client's guard against request forgery by its words, as those errors have no type.
func isPrivateRedirect(err error) bool {
	return strings.Contains(err.Error(), "private or link-local address") || strings.Contains(err.Error(), "private/link-local host")
}
