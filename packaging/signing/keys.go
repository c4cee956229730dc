package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha512" // the hashes of the larger curves and of Ed25519ph
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// The types of PEM block. cosign wrote the second before it wrote the first.
const (
	pemEncrypted      = "ENCRYPTED SIGSTORE PRIVATE KEY"
	pemOlderEncrypted = "ENCRYPTED COSIGN PRIVATE KEY"
	pemPlain          = "PRIVATE KEY"
	pemPublic         = "PUBLIC KEY"
)

const leastRSABits = 2048

// PrivateKey signs images.
type PrivateKey struct {
	// Public is its other half, in PEM form.
	Public string
	signer crypto.Signer
}

// GenerateKey makes a key of the kind that cosign makes, ECDSA on P-256.
func GenerateKey() (PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return PrivateKey{}, err
	}
	return newPrivateKey(key)
}

func newPrivateKey(key any) (PrivateKey, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return PrivateKey{}, errKindOfKey
	}
	public, err := encodePublicKey(signer.Public())
	return PrivateKey{Public: public, signer: signer}, err
}

// Encrypt gives the text of a key file as cosign writes it.
func (k PrivateKey) Encrypt(password string) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(k.signer)
	if err != nil {
		return nil, err
	}
	sealed, err := encrypt(der, password)
	return pem.EncodeToMemory(&pem.Block{Type: pemEncrypted, Bytes: sealed}), err
}

// ParsePrivateKey reads a key file of cosign's, or a plain one in PKCS #8. It calls password only for an encrypted key.
func ParsePrivateKey(text []byte, password func() (string, error)) (PrivateKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return PrivateKey{}, errors.New("it holds no key in PEM form; make one with `sealer-seed keygen`")
	}
	der := block.Bytes
	switch block.Type {
	case pemPublic:
		return PrivateKey{}, errors.New("it is a public key; name the private one, such as cosign.key")
	case pemEncrypted, pemOlderEncrypted:
		secret, err := password()
		if err != nil {
			return PrivateKey{}, err
		}
		if der, err = decrypt(der, secret); err != nil {
			return PrivateKey{}, err
		}
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return PrivateKey{}, errors.New("it is neither a key of cosign's nor a plain one in PKCS #8; `openssl pkey` converts to that")
	}
	return newPrivateKey(key)
}

// ParsePublicKeys gives each key of a PEM text in the one form that a spec holds.
func ParsePublicKeys(text string) (keys []string, _ error) {
	if strings.Contains(text, pemPlain+"-----") {
		return nil, errors.New("it holds a private key; name the public one, such as cosign.pub")
	}
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, errNoPublicKey
		}
		key, err := encodePublicKey(parsed)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	// The decoder passes over a damaged block.
	if len(keys) == 0 || len(keys) != strings.Count(text, "-----BEGIN ") {
		return nil, errNoPublicKey
	}
	return keys, nil
}

var (
	errNoPublicKey = errors.New(
		"it is not a public key in PEM form, between the lines -----BEGIN PUBLIC KEY----- and -----END PUBLIC KEY-----",
	)
	errKindOfKey = fmt.Errorf("the key must be ECDSA on P-256, P-384 or P-521, Ed25519, or RSA of at least %d bits", leastRSABits)
)

func encodePublicKey(key crypto.PublicKey) (string, error) {
	if len(hashesFor(key)) == 0 {
		return "", errKindOfKey
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: pemPublic, Bytes: der})), err
}

// unhashed stands for plain Ed25519, which signs the message itself.
const unhashed crypto.Hash = 0

// hashesFor lists those with which releases of cosign sign, first the one that they verify by default. A key that is not taken has none.
func hashesFor(key crypto.PublicKey) []crypto.Hash {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return map[elliptic.Curve][]crypto.Hash{
			elliptic.P256(): {crypto.SHA256},
			elliptic.P384(): {crypto.SHA256, crypto.SHA384},
			elliptic.P521(): {crypto.SHA256, crypto.SHA512},
		}[key.Curve]
	case ed25519.PublicKey:
		return []crypto.Hash{unhashed, crypto.SHA512}
	case *rsa.PublicKey:
		if key.N.BitLen() >= leastRSABits {
			return []crypto.Hash{crypto.SHA256}
		}
	}
	return nil
}

func hashed(hash crypto.Hash, message []byte) []byte {
	if hash == unhashed {
		return message
	}
	h := hash.New()
	h.Write(message)
	return h.Sum(nil)
}

func (k PrivateKey) sign(message []byte) ([]byte, error) {
	hash := hashesFor(k.signer.Public())[0]
	return k.signer.Sign(rand.Reader, hashed(hash, message), hash)
}

// signedBy is false for a key that cannot be read.
func signedBy(publicKey string, message, signature []byte) bool {
	block, _ := pem.Decode([]byte(publicKey))
	if block == nil {
		return false
	}
	key, _ := x509.ParsePKIXPublicKey(block.Bytes) // nil has no hashes
	for _, hash := range hashesFor(key) {
		var valid bool
		switch key := key.(type) {
		case *ecdsa.PublicKey:
			valid = ecdsa.VerifyASN1(key, hashed(hash, message), signature)
		case ed25519.PublicKey:
			valid = ed25519.VerifyWithOptions(key, hashed(hash, message), signature, &ed25519.Options{Hash: hash}) == nil
		case *rsa.PublicKey:
			valid = rsa.VerifyPKCS1v15(key, hash, hashed(hash, message), signature) == nil
		}
		if valid {
			return true
		}
	}
	return false
}
