// Package signing signs cluster images with a key, and verifies them, in cosign's formats. It uses no network:
// no transparency log, no certificate authority and no timestamps.
package signing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

// maxPayloadSize bounds a signature's statement, which a spec holds. cosign's have a few hundred bytes.
const maxPayloadSize = 64 << 10

// ErrUntrusted marks an image that none of the keys has signed.
var ErrUntrusted = errors.New("no trusted key has signed it")

// Sign gives what an image with these attachments still lacks from this key: an attestation of its SBOM, and a signature.
func (k PrivateKey) Sign(d image.Digest, sbom []byte, attached []image.Attachment) (added []image.Attachment, _ error) {
	for _, wanted := range []statement{
		{PredicateType: predicateSBOM, Predicate: sbom},
		{PredicateType: predicateSigned, Predicate: []byte("{}")},
	} {
		made := slices.ContainsFunc(attached, func(a image.Attachment) bool {
			s, _ := signatureIn(a)
			return a.MediaType == MediaTypeBundle && claim(s, d) == wanted.PredicateType && signedBy(k.Public, message(s), s.Value)
		})
		if made {
			continue
		}
		a, err := k.attest(d, wanted.PredicateType, wanted.Predicate)
		if err != nil {
			return nil, err
		}
		added = append(added, a)
	}
	return added, nil
}

// Signatures gives those among the attachments that claim to be of this image.
func Signatures(d image.Digest, attached []image.Attachment) (found []plan.Signature) {
	for _, a := range attached {
		if s, _ := signatureIn(a); claim(s, d) == predicateSigned {
			found = append(found, s)
		}
	}
	return found
}

// Verify gives the first of the signatures that one of the keys has made of this image, and that key. Its error matches ErrUntrusted.
func Verify(d image.Digest, keys []string, signatures ...plan.Signature) (_ plan.Signature, key string, _ error) {
	signatures = lists.Filter(signatures, func(s plan.Signature) bool {
		return len(s.Payload) <= maxPayloadSize && claim(s, d) == predicateSigned
	})
	for _, s := range signatures {
		for _, key := range keys {
			if signedBy(key, message(s), s.Value) {
				return s, key, nil
			}
		}
	}
	if len(signatures) == 0 {
		return plan.Signature{}, "", fmt.Errorf("%w: it has no signature", ErrUntrusted)
	}
	trusted := plan.NameSome(lists.Map(keys, plan.KeyFingerprint))
	return plan.Signature{}, "", fmt.Errorf("%w: none of its signatures is by %s", ErrUntrusted, trusted)
}

// CheckSpec refuses a spec that has trust.keys, unless it also holds a signature of its image by one of them.
func CheckSpec(s plan.Spec) error {
	if len(s.Trust.Keys) == 0 {
		return nil
	}
	if _, _, err := Verify(image.Digest(s.Image.Digest), s.Trust.Keys, s.Trust.Signature); err != nil {
		return fmt.Errorf("trust.keys refuses the image %s: %w", s.Image.Reference, err)
	}
	return nil
}
