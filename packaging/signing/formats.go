package signing

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// The media types of signatures.
const (
	// MediaTypeBundle is a Sigstore bundle, as cosign 3 writes it: a signature, or an attestation.
	MediaTypeBundle = "application/vnd.dev.sigstore.bundle.v0.3+json"
	// MediaTypeSimpleSigning is the payload of a signature of cosign 2's. The signature itself is an annotation.
	MediaTypeSimpleSigning = "application/vnd.dev.cosign.simplesigning.v1+json"
)

// What a statement says of its image.
const (
	// predicateSigned is the key holder's approval. Any other predicate, such as a scan's result, is none.
	predicateSigned = "https://sigstore.dev/cosign/sign/v1"
	predicateSBOM   = "https://cyclonedx.org/bom"
)

const (
	payloadTypeInToto   = "application/vnd.in-toto+json"
	statementType       = "https://in-toto.io/Statement/v1"
	simpleSigningType   = "cosign container image signature"
	annotationSignature = "dev.cosignproject.cosign/signature"
)

// bundle has those fields of a Sigstore bundle that a signature with a key needs.
type bundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			// Hint is the SHA-256 of the key, in base64. Nothing vouches for it.
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope struct {
		Payload     []byte              `json:"payload"`
		PayloadType string              `json:"payloadType"`
		Signatures  []envelopeSignature `json:"signatures"`
	} `json:"dsseEnvelope"`
}

type envelopeSignature struct {
	Value []byte `json:"sig"`
}

// statement is in-toto's.
type statement struct {
	Type          string          `json:"_type"`
	Subjects      []subject       `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate"`
}

type subject struct {
	Digest map[string]string `json:"digest"`
}

type simpleSigning struct {
	Critical struct {
		Type  string `json:"type"`
		Image struct {
			Digest image.Digest `json:"docker-manifest-digest"`
		} `json:"image"`
	} `json:"critical"`
}

// message gives the bytes that are signed.
func message(s plan.Signature) []byte {
	if s.PayloadType == "" {
		return s.Payload
	}
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(s.PayloadType), s.PayloadType, len(s.Payload), s.Payload)
}

// attest makes a bundle with a statement about an image.
func (k PrivateKey) attest(d image.Digest, predicateType string, predicate []byte) (image.Attachment, error) {
	algorithm, hex, _ := strings.Cut(string(d), ":")
	payload, err := json.Marshal(statement{statementType, []subject{{map[string]string{algorithm: hex}}}, predicateType, predicate})
	if err != nil {
		return image.Attachment{}, err
	}
	value, err := k.sign(message(plan.Signature{PayloadType: payloadTypeInToto, Payload: payload}))
	if err != nil {
		return image.Attachment{}, err
	}
	block, _ := pem.Decode([]byte(k.Public))
	hint := sha256.Sum256(block.Bytes)
	b := bundle{MediaType: MediaTypeBundle}
	b.Material.PublicKey.Hint = base64.StdEncoding.EncodeToString(hint[:])
	b.Envelope.Payload, b.Envelope.PayloadType, b.Envelope.Signatures = payload, payloadTypeInToto, []envelopeSignature{{value}}
	content, err := json.Marshal(b)
	return image.Attachment{MediaType: MediaTypeBundle, Content: content}, err
}

// signatureIn gives the zero Signature for an attachment that holds none, and the fingerprint of the key that a bundle claims.
func signatureIn(a image.Attachment) (_ plan.Signature, key string) {
	if a.MediaType == MediaTypeSimpleSigning {
		value, _ := base64.StdEncoding.DecodeString(a.Annotations[annotationSignature]) // a damaged one does not verify
		return plan.Signature{Payload: a.Content, Value: value}, ""
	}
	var b bundle
	if a.MediaType != MediaTypeBundle || json.Unmarshal(a.Content, &b) != nil || len(b.Envelope.Signatures) != 1 {
		return plan.Signature{}, ""
	}
	hint, _ := base64.StdEncoding.DecodeString(b.Material.PublicKey.Hint) // a hint may be any text
	e := b.Envelope
	return plan.Signature{PayloadType: e.PayloadType, Payload: e.Payload, Value: e.Signatures[0].Value}, fmt.Sprintf("%.8x", hint)
}

// claim gives the type of what a signature, if it is valid, says of this image. It is empty if it speaks of another.
func claim(s plan.Signature, d image.Digest) (predicateType string) {
	var simple simpleSigning
	if s.PayloadType == "" && json.Unmarshal(s.Payload, &simple) == nil &&
		simple.Critical.Type == simpleSigningType && simple.Critical.Image.Digest == d {
		return predicateSigned
	}
	var said statement
	if s.PayloadType != payloadTypeInToto || json.Unmarshal(s.Payload, &said) != nil {
		return ""
	}
	for _, about := range said.Subjects {
		if "sha256:"+about.Digest["sha256"] == string(d) {
			return said.PredicateType
		}
	}
	return ""
}

// Claim is what an attachment says of an image. None of it is verified.
type Claim struct {
	// PredicateType is empty if the attachment is no signed statement about the image.
	PredicateType string
	// Key is the fingerprint of the signer's key, where the format tells it.
	Key string
}

// ClaimOf reads an attachment.
func ClaimOf(a image.Attachment, d image.Digest) Claim {
	s, key := signatureIn(a)
	return Claim{PredicateType: claim(s, d), Key: key}
}

// IsSignature tells a signature of the image from an attestation.
func (c Claim) IsSignature() bool { return c.PredicateType == predicateSigned }
