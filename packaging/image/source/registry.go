package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sealer-seed/sealer/packaging/image"
)

// repository reads from one repository of a registry, with the Docker keychain's credentials.
type repository struct {
	name    name.Repository
	network network
	puller  *remote.Puller
}

func (n network) clientOptions() []remote.Option {
	keychain := cmp.Or[authn.Keychain](n.keychain, authn.DefaultKeychain)
	return []remote.Option{
		remote.WithTransport(n), remote.WithAuthFromKeychain(keychain), remote.WithUserAgent("sealer-seed"),
		// With defaultNetwork this is the client's own default.
		remote.WithRetryBackoff(remote.Backoff{Duration: 2 * n.firstBackoff, Factor: 3, Jitter: 0.1, Steps: 3}),
	}
}

// toReference is toRegistry for an image's name.
func (n network) toReference(ref name.Reference) (network, name.Reference) {
	repository := ref.Context()
	n, repository.Registry = n.toRegistry(repository.Registry)
	if _, pinned := ref.(name.Digest); pinned {
		return n, repository.Digest(ref.Identifier())
	}
	return n, repository.Tag(ref.Identifier())
}

// openRepository also returns the manifest of ref. Each attempt has a new
// Puller, because one remembers a failed handshake.
func openRepository(ctx context.Context, n network, ref name.Reference) (*repository, *remote.Descriptor, error) {
	n, ref = n.toReference(ref)
	r := &repository{name: ref.Context(), network: n}
	var top *remote.Descriptor
	err := n.retry(ctx, func() (err error) {
		r.puller, err = remote.NewPuller(n.clientOptions()...)
		if err == nil {
			top, err = r.puller.Get(ctx, ref)
		}
		return err
	})
	return r, top, err
}

func (r *repository) manifest(ctx context.Context, d image.Digest) (desc *remote.Descriptor, _ error) {
	err := r.network.retry(ctx, func() (err error) {
		desc, err = r.puller.Get(ctx, r.name.Digest(string(d)))
		return err
	})
	return desc, err
}

// readManifest is the blobReader for manifests, which a registry keeps apart from other blobs.
func (r *repository) readManifest(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	desc, err := r.manifest(ctx, d)
	if err != nil {
		return err
	}
	return consume(bytes.NewReader(desc.Manifest))
}

// readBlob calls consume again if the transfer breaks.
func (r *repository) readBlob(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	return r.network.retry(ctx, func() error {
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
