package signing

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// cosign 3.0.4 made the key pair in testdata, whose password is "sample", and the attachments, which are of this digest.
const (
	sampleDigest image.Digest = "sha256:ae5dddc86045e258a6b0a3c6497d21c7c2c7c4c77d4f8774f88d9cb9b7725233"
	sampleKey    string       = "b7ced39502dc637e"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) []byte { return must(os.ReadFile("testdata/" + name)) }

func password(text string) func() (string, error) { return func() (string, error) { return text, nil } }

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || (err != nil && !strings.Contains(err.Error(), words)) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func verify(d image.Digest, key string, attached ...image.Attachment) error {
	_, _, err := Verify(d, []string{key}, Signatures(d, attached)...)
	return err
}

func TestWhatCosignSignedHoldsOnlyForItsKeyAndImage(t *testing.T) {
	key, stranger, other := must(ParsePublicKeys(string(sample("cosign.pub"))))[0], must(GenerateKey()).Public, image.DigestOf(nil)
	if got := plan.KeyFingerprint(key); got != sampleKey {
		t.Errorf("the fingerprint is %s", got)
	}
	for _, name := range []string{"cosign2-signature.json", "cosign3-signature.json"} {
		a := must(image.DecodeAttachment(sample(name)))
		wantError(t, verify(sampleDigest, key, a), "")
		wantError(t, verify(sampleDigest, stranger, a), "none of its signatures is by "+plan.KeyFingerprint(stranger))
		wantError(t, verify(other, key, a), "it has no signature")

		s := Signatures(sampleDigest, []image.Attachment{a})[0]
		_, _, err := Verify(other, []string{key}, s)
		wantError(t, err, "it has no signature")
		s.Payload = bytes.Replace(s.Payload, []byte(sampleDigest[7:]), []byte(other[7:]), 1)
		if _, _, err := Verify(other, []string{key, "no key"}, s); !errors.Is(err, ErrUntrusted) {
			t.Errorf("%s, rewritten for another image, gives %v", name, err)
		}
	}
}

func TestAnAttestationIsNoSignature(t *testing.T) {
	scan := must(image.DecodeAttachment(sample("cosign3-attestation.json")))
	if got := ClaimOf(scan, sampleDigest); got != (Claim{"https://example.com/scan", sampleKey}) {
		t.Errorf("it claims %+v", got)
	}
	s, _ := signatureIn(scan)
	_, _, err := Verify(sampleDigest, []string{string(sample("cosign.pub"))}, s)
	wantError(t, err, "it has no signature")
}

func TestKeyFiles(t *testing.T) {
	theirs := must(ParsePrivateKey(sample("cosign.key"), password("sample")))
	if theirs.Public != string(sample("cosign.pub")) {
		t.Errorf("the public half is %s", theirs.Public)
	}
	if again := must(ParsePrivateKey(must(theirs.Encrypt("")), password(""))); again.Public != theirs.Public {
		t.Error("the key has changed in its file")
	}
	block, _ := pem.Decode(sample("cosign.key"))
	edited := func(old, with string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: pemOlderEncrypted, Bytes: bytes.Replace(block.Bytes, []byte(old), []byte(with), 1)})
	}
	for _, c := range []struct {
		text []byte
		want string
	}{
		{sample("cosign.key"), "the password is wrong"},
		{sample("cosign.pub"), "it is a public key"},
		{nil, "no key in PEM form"},
		{edited("65536", "1073741824"), "not encrypted as cosign does"},
		{edited(`"nonce":"`, `"nonce":"AAAA`), "not encrypted as cosign does"},
		{pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY"}), "PKCS #8"},
	} {
		_, err := ParsePrivateKey(c.text, password("another"))
		wantError(t, err, c.want)
	}
}

func TestPublicKeyFiles(t *testing.T) {
	key := string(sample("cosign.pub"))
	if got := must(ParsePublicKeys("# ours\r\n" + strings.ReplaceAll(key+key, "\n", "\r\n"))); len(got) != 2 || got[1] != key {
		t.Errorf("got %q", got)
	}
	weak := must(x509.MarshalPKIXPublicKey(must(rsa.GenerateKey(rand.Reader, 1024)).Public()))
	for text, want := range map[string]string{
		"":                                 "not a public key",
		key + key[:60]:                     "not a public key",
		key + string(sample("cosign.key")): "holds a private key",
		string(pem.EncodeToMemory(&pem.Block{Type: pemPublic, Bytes: weak})): "at least 2048 bits",
	} {
		_, err := ParsePublicKeys(text)
		wantError(t, err, want)
	}
}

func TestEachKindOfKeySignsOnce(t *testing.T) {
	for _, plain := range []any{
		must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		must(rsa.GenerateKey(rand.Reader, leastRSABits)), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		key := must(ParsePrivateKey(pem.EncodeToMemory(&pem.Block{Type: pemPlain, Bytes: must(x509.MarshalPKCS8PrivateKey(plain))}), nil))
		attached := must(key.Sign(sampleDigest, []byte("{}"), nil))
		wantError(t, verify(sampleDigest, key.Public, attached...), "")
		wantError(t, verify(sampleDigest, string(sample("cosign.pub")), attached...), "none of its signatures")
		own := must(key.Sign(sampleDigest, []byte("{}"), attached))
		others := must(must(GenerateKey()).Sign(sampleDigest, []byte("{}"), attached))
		if len(own) != 0 || len(others) != 2 {
			t.Errorf("a %T adds %d again, and another key %d", plain, len(own), len(others))
		}
	}
}
