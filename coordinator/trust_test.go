package coordinator

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/packaging/signing/signingtest"
	"github.com/sealer-seed/sealer/plan"
)

func TestTheLeaderChecksTheImagesSignatureItself(t *testing.T) {
	t.Parallel()
	masters := bootstrap(t, 1)
	leader, _ := leaderAndFollowers(t, masters)
	key, d := signingtest.NewKey(t), image.DigestOf([]byte("the image"))
	signature := func(key signing.PrivateKey, d image.Digest) plan.Signature {
		return signing.Signatures(d, signingtest.Sign(t, key, d))[0]
	}
	spec := stagedSpec(masters...)
	spec.Image.Digest, spec.Image.Architectures, spec.Trust.Keys = string(d), nil, []string{key.Public}
	for what, s := range map[string]plan.Signature{
		"no signature": {}, "another key's": signature(signingtest.NewKey(t), d), "another image's": signature(key, image.DigestOf(nil)),
	} {
		spec.Trust.Signature = s
		wantCode(t, what, leader.apply(t.Context(), spec, 0), codes.InvalidArgument)
	}
	spec.Trust.Signature = signature(key, d)
	must(t, leader.apply(t.Context(), spec, 0))
}
