package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/signing"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// readTrustedKeys puts the keys themselves in place of their paths, so that neither a file's name nor their order changes the spec.
func readTrustedKeys(trust *plan.Trust, dir userfiles.Dir) (mistakes []error) {
	var all []string
	for i, item := range trust.Keys {
		keys, err := readPublicKeys(item, dir)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("spec.trust.keys[%d]: %w", i, err))
		}
		all = append(all, keys...)
	}
	slices.Sort(all)
	trust.Keys = slices.Compact(all)
	return mistakes
}

func readPublicKeys(item string, dir userfiles.Dir) ([]string, error) {
	if clusterfile.IsPEM(item) {
		return signing.ParsePublicKeys(item)
	}
	text, err := dir.Read(item)
	if err != nil {
		return nil, err
	}
	return signing.ParsePublicKeys(string(text))
}

// signatureOf refuses an image that none of trust.keys has signed. The committed signature stays while it holds, so a laptop
// without the image changes nothing. Only a plan goes on with an image that is not at hand, which has no digest.
func (in inputs) signatureOf(ctx context.Context, img plan.Image, committed plan.Signature) (plan.Signature, error) {
	keys, d := in.settings.Trust.Keys, image.Digest(img.Digest)
	if len(keys) == 0 {
		return plan.Signature{}, nil
	}
	if d == "" {
		in.Notef("warning: %s is not at hand, so its signature was not checked; apply refuses it unless one of trust.keys has signed it",
			img.Reference)
		return committed, nil
	}
	signature, _, err := signing.Verify(d, keys, committed, in.backedUp)
	if err == nil {
		return signature, nil
	}
	signature, err = in.storedSignature(d, committed)
	// An archive of the cluster's own image is not loaded otherwise, and may have been signed and saved again.
	if errors.Is(err, signing.ErrUntrusted) && images.IsArchive(img.Reference) {
		if saved, _ := in.finder.Peek(img.Reference); saved == d {
			if _, err := in.finder.Local(ctx, img.Reference); err != nil {
				return signature, err
			}
			signature, err = in.storedSignature(d, committed)
		}
	}
	if errors.Is(err, signing.ErrUntrusted) {
		err = badinput.Errorf("trust.keys refuses the image %s: %w\n%s", img.Reference, err, in.signingRemedy(img))
	}
	return signature, err
}

func (in inputs) storedSignature(d image.Digest, committed plan.Signature) (plan.Signature, error) {
	attached, err := in.finder.Store.Attachments(d)
	if err != nil {
		return plan.Signature{}, err
	}
	signature, _, err := signing.Verify(d, in.settings.Trust.Keys, append(signing.Signatures(d, attached), committed)...)
	return signature, err
}

// signingRemedy names the image by its digest, since its name may mean another on this machine.
func (in inputs) signingRemedy(img plan.Image) string {
	remedy := fmt.Sprintf("if you vouch for it, run `sealer-seed sign %s --key FILE`", img.Digest)
	if _, err := in.finder.Store.Image(image.Digest(img.Digest)); err != nil {
		remedy += " once the local store has it"
	}
	if !images.IsArchive(img.Reference) && strings.Contains(img.Reference, "/") {
		remedy += fmt.Sprintf("; if it is signed in its registry, run `sealer-seed pull %s`", img.Reference)
	}
	return remedy
}
