package autoupgrade

import (
	"context"
	"errors"
	"fmt"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// release is an image in a registry that may be pulled.
type release struct {
	reference string
	// pinned names the very digest whose signature was checked, as the tag may move meanwhile. With no keys it is the reference.
	pinned    string
	signature plan.Signature
}

// newestTrusted gives the newest patch release that the keys admit, or the zero release. It fetches no layer.
// Beside that, its error names the newest that it has passed over: one unsigned tag must not hold up every other release.
func newestTrusted(ctx context.Context, repository, runningTag string, keys []string, access source.Access) (_ release, refusal error) {
	tags, err := source.Tags(ctx, repository, access)
	if err != nil {
		return release{}, err
	}
	for {
		tag, found := plan.NewestPatch(runningTag, tags)
		if !found {
			return release{}, refusal
		}
		reference := repository + ":" + tag
		if len(keys) == 0 {
			return release{reference: reference, pinned: reference}, nil
		}
		d, attached, err := source.Attachments(ctx, reference, access)
		if err != nil {
			return release{}, errors.Join(refusal, err)
		}
		signature, _, err := signing.Verify(d, keys, signing.Signatures(d, attached)...)
		if err == nil {
			return release{reference, repository + "@" + string(d), signature}, refusal
		}
		if refusal == nil {
			refusal = fmt.Errorf("trust.keys refuses %s: %w; sign and push it, or remove its tag", reference, err)
		}
		tags = lists.Without(tags, tag)
	}
}
