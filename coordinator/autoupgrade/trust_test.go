package autoupgrade

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/packaging/signing/signingtest"
)

// publish pushes an image of its own for each seed, signed by these keys.
func (l *leader) publish(tag string, seed uint64, keys ...signing.PrivateKey) *image.Image {
	store := l.newStore()
	img := imagetest.New(l.t, store, seed)
	for _, key := range keys {
		l.must(store.Attach(img.Digest, signingtest.Sign(l.t, key, img.Digest)...))
	}
	access, err := source.AccessOf(l.state.Spec)
	l.must(err)
	l.must(source.Push(l.t.Context(), store, img, l.repository+":"+tag, access, nil))
	return img
}

func TestOnlyASignedReleaseIsFollowed(t *testing.T) {
	l, key := newLeader(t, "v1.34.1", "v1.34.5"), signingtest.NewKey(t)
	l.state.Spec.Trust.Keys = []string{key.Public}
	strangers, own := l.publish("v1.34.4", 2, signingtest.NewKey(t)), l.newStore()
	look := func() {
		t.Helper()
		err := Controller(own).Begin(l)(t.Context())
		if !errors.Is(err, signing.ErrUntrusted) || !strings.Contains(err.Error(), "v1.34.5") {
			t.Fatalf("the warning is %v", err)
		}
	}
	look()
	if _, err := own.Image(strangers.Digest); l.state.Stamp.Generation != 1 || err == nil {
		t.Fatalf("an untrusted release was fetched, or %s followed", l.state.Spec.Image.Reference)
	}

	signed := l.publish("v1.34.3", 3, key)
	look()
	if got := l.state.Spec.Image; got.Digest != string(signed.Digest) || got.Reference != l.repository+":v1.34.3" {
		t.Errorf("the image is %+v", got)
	}
	l.must(signing.CheckSpec(l.state.Spec))
}
