// Package signingtest makes keys and signatures for tests.
package signingtest

import (
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/signing"
)

// NewKey makes a key pair.
func NewKey(tb testing.TB) signing.PrivateKey {
	tb.Helper()
	key, err := signing.GenerateKey()
	if err != nil {
		tb.Fatal(err)
	}
	return key
}

// Sign gives the two attachments that a key makes for an image, with an empty SBOM.
func Sign(tb testing.TB, key signing.PrivateKey, d image.Digest) []image.Attachment {
	tb.Helper()
	attached, err := key.Sign(d, []byte("{}"), nil)
	if err != nil {
		tb.Fatal(err)
	}
	return attached
}
