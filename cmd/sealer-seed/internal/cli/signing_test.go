package cli_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnImageIsSignedHereAndVerifiedElsewhere(t *testing.T) {
	laptop(t)
	t.Setenv("COSIGN_PASSWORD", secret)
	img := stock(t, "k8s:1", 1)
	refused := func(code int, line string, words ...string) {
		t.Helper()
		_, stderr := seed(t, code, line)
		wantIn(t, stderr, words...)
	}
	seed(t, 0, "keygen")
	seed(t, 0, "keygen other --password-stdin")
	if info, err := os.Stat("cosign.key"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file is %v: %v", info, err)
	}
	refused(2, "keygen", "cosign.key exists")
	refused(1, "verify k8s:1 --key cosign.pub", "it has no signature")
	refused(2, "sign k8s:1 --key other.key", "the password is wrong")
	refused(2, "sign k8s:1 --key cosign.pub", "it is a public key")
	refused(2, "verify k8s:1 --key cosign.key", "holds a private key")
	seed(t, 0, "sign k8s:1 --key cosign.key")
	seed(t, 0, "tag k8s:1 k8s:2")
	seed(t, 0, "rmi k8s:1")
	seed(t, 0, "save k8s:2 -o signed.tar")
	sbom, _ := seed(t, 0, "sbom k8s:2")
	wantIn(t, sbom, `"bomFormat": "CycloneDX"`, string(img.Digest))

	t.Setenv("SEALER_HOME", t.TempDir())
	seed(t, 0, "load -i signed.tar")
	stdout, _ := seed(t, 0, "verify k8s:2 --key other.pub --key cosign.pub")
	wantIn(t, stdout, "k8s:2 "+string(img.Digest)+" is signed by the key ")
	refused(1, "verify k8s:2 --key other.pub", "none of its signatures")
	stdout, _ = seed(t, 0, "inspect k8s:2")
	wantIn(t, stdout, "\nsignature: ", "\nattestation: https://cyclonedx.org/bom", "\nsbom: application/vnd.cyclonedx+json")

	layer := filepath.Join(os.Getenv("SEALER_HOME"), "store/blobs/sha256", string(img.Blobs()[0].Digest[7:]))
	check(t, os.WriteFile(layer, []byte("rot"), 0o600))
	refused(1, "verify k8s:2 --key cosign.pub", "does not match its digest")
}
