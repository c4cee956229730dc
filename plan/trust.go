package plan

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
)

// Trust says who must have signed the cluster image. With no keys, any image is taken.
type Trust struct {
	// Keys are public keys in PEM form, sorted. As a Clusterfile is read they may still be paths, which the seed replaces.
	Keys []string `json:"keys,omitempty"`
	// Signature is that of the spec's image by one of the keys. It lets a master check an image of which it has no byte yet.
	Signature Signature `json:"signature,omitzero"`
}

// Signature is a signed statement that names an image's digest.
type Signature struct {
	// PayloadType is that of the DSSE envelope. It is empty in cosign 2's format, which signs the bare payload.
	PayloadType string `json:"payloadType,omitempty"`
	Payload     []byte `json:"payload"`
	Value       []byte `json:"value"`
}

// KeyFingerprint names a public key in PEM form by the start of the SHA-256 of its DER form.
func KeyFingerprint(key string) string {
	der := []byte(key)
	if block, _ := pem.Decode(der); block != nil {
		der = block.Bytes
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(der))
}
