//go:build e2e && chaos

// Package cosign_test has the seed and cosign itself check each other's keys and signatures, through registries on loopback.
package cosign_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// These keep cosign from the transparency log and from TUF.
const (
	signOffline   = " --yes --use-signing-config=false --tlog-upload=false"
	verifyOffline = " --insecure-ignore-tlog"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// laptop has both programs, and a proxy that fails the test if either asks for anything beyond loopback.
type laptop struct {
	t          *testing.T
	dir, store string
	proxy      string
}

func newLaptop(t *testing.T) *laptop {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a program asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return &laptop{t: t, dir: t.TempDir(), store: t.TempDir(), proxy: proxy.URL}
}

// try takes a command line of seed or cosign.
func (l *laptop) try(line string) (output []byte, _ error) {
	l.t.Helper()
	seed, err := filepath.Abs("../../../bin/sealer-seed")
	check(l.t, err)
	args := strings.Fields(line)
	program := map[string]string{"seed": seed, "cosign": os.Getenv("SEALER_TEST_COSIGN")}[args[0]]
	if program == "" {
		l.t.Fatal("SEALER_TEST_COSIGN must name cosign; `make chaos` sees to that")
	}
	cmd := exec.CommandContext(l.t.Context(), program, args[1:]...)
	cmd.Dir = l.dir
	cmd.Env = []string{
		"HOME=" + l.dir,
		"SEALER_HOME=" + l.store,
		"COSIGN_PASSWORD=a test's",
		"HTTPS_PROXY=" + l.proxy,
		"HTTP_PROXY=" + l.proxy,
	}
	return cmd.CombinedOutput()
}

// run is try, and wants words in the output.
func (l *laptop) run(succeeds bool, line string, words ...string) {
	l.t.Helper()
	output, err := l.try(line)
	if (err == nil) != succeeds {
		l.t.Fatalf("%s: %v\n%.2000s", line, err, output)
	}
	for _, word := range words {
		if !strings.Contains(string(output), word) {
			l.t.Fatalf("%s does not print %q:\n%.2000s", line, word, output)
		}
	}
}

// stock starts an empty store with one image.
func (l *laptop) stock(name string) {
	l.store = l.t.TempDir()
	store, err := image.Open(filepath.Join(l.store, "store"))
	check(l.t, err)
	check(l.t, store.Tag(name, imagetest.New(l.t, store, 1).Digest))
}

// bothWays has each program verify what the other has signed with the pair KEY.key and KEY.pub.
func (l *laptop) bothWays(host, key string) {
	private, public := " --key "+key+".key", " --key "+key+".pub"
	ours := host + "/" + key + "/ours:1"
	l.stock(ours)
	l.run(true, "seed push "+ours)
	l.run(false, "cosign verify "+ours+public+verifyOffline, "no signatures found")
	l.run(true, "seed sign "+ours+private)
	l.run(true, "seed push "+ours)
	l.run(true, "cosign verify "+ours+public+verifyOffline, "https://sigstore.dev/cosign/sign/v1")
	l.run(true, "cosign verify-attestation --type cyclonedx "+ours+public+verifyOffline, "payload")
	l.run(false, "cosign verify "+ours+" --key stranger.pub"+verifyOffline)

	for format, flag := range map[string]string{"bundle": "", "tag": " --new-bundle-format=false"} {
		theirs, copied := fmt.Sprintf("%s/%s/%s:1", host, key, format), fmt.Sprintf("%s/%s/%s-copy:1", host, key, format)
		l.stock(theirs)
		l.run(true, "seed push "+theirs)
		l.run(true, "cosign sign -a team=platform "+theirs+private+signOffline+flag)
		l.run(true, "seed pull "+theirs)
		l.run(true, "seed verify "+theirs+public, "is signed by")
		l.run(false, "seed verify "+theirs+" --key stranger.pub", "none of its signatures")

		l.run(true, "seed save "+theirs+" -o image.tar")
		l.store = l.t.TempDir()
		l.run(true, "seed load -i image.tar -t "+copied)
		l.run(true, "seed push "+copied)
		// With P-384, P-521 and Ed25519, cosign may sign with one hash and verify with another. The copy must fare as the original does.
		_, err := l.try("cosign verify -a team=platform " + theirs + public + verifyOffline)
		if err != nil {
			l.t.Logf("cosign refuses its own %s signature with the key %s", format, key)
		}
		l.run(err == nil || key == "cosign", "cosign verify -a team=platform "+copied+public+verifyOffline)
	}
}

func withReferrers(t *testing.T) (host string) {
	server := httptest.NewServer(registry.New(registry.WithReferrersSupport(true), registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// withoutReferrers runs Debian's docker-registry.
func withoutReferrers(t *testing.T) (host string) {
	program, err := materials.Registry(t.Context())
	check(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	host, dir := free.Addr().String(), t.TempDir()
	config := fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: '%s'}\n", dir, host)
	check(t, os.WriteFile(filepath.Join(dir, "config.yml"), config, 0o600))
	cmd := exec.CommandContext(t.Context(), program, "serve", filepath.Join(dir, "config.yml"))
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && sleep.For(t.Context(), 50*time.Millisecond); {
		if conn, err := net.Dial("tcp", host); err == nil {
			check(t, conn.Close())
			return host
		}
	}
	t.Fatal("the registry does not listen")
	return ""
}

func TestCosignOnBothKindsOfRegistry(t *testing.T) {
	for maker, start := range map[string]func(*testing.T) string{"seed keygen": withoutReferrers, "cosign generate-key-pair": withReferrers} {
		t.Run(maker, func(t *testing.T) {
			l, host := newLaptop(t), start(t)
			l.run(true, "seed keygen stranger")
			l.run(true, maker)
			l.bothWays(host, "cosign")

			// cosign itself takes any attestation for a signature. A report of a failed scan is no approval.
			scanned := host + "/scanned:1"
			l.stock(scanned)
			l.run(true, "seed push "+scanned)
			check(t, os.WriteFile(filepath.Join(l.dir, "scan.json"), []byte(`{"passed":false}`), 0o600))
			l.run(true, "cosign attest --type https://example.com/scan --predicate scan.json --key cosign.key "+scanned+signOffline)
			l.run(true, "seed pull "+scanned)
			l.run(true, "seed inspect "+scanned, "attestation: https://example.com/scan")
			l.run(false, "seed verify --key cosign.pub "+scanned, "it has no signature")
		})
	}
}

func TestCosignWithKeysThatItHasImported(t *testing.T) {
	for kind, generate := range map[string]func() (any, error){
		"p384": func() (any, error) { return ecdsa.GenerateKey(elliptic.P384(), rand.Reader) },
		"p521": func() (any, error) { return ecdsa.GenerateKey(elliptic.P521(), rand.Reader) },
		"rsa":  func() (any, error) { return rsa.GenerateKey(rand.Reader, 3072) },
		"ed25519": func() (any, error) {
			_, key, err := ed25519.GenerateKey(nil)
			return key, err
		},
	} {
		t.Run(kind, func(t *testing.T) {
			key, err := generate()
			check(t, err)
			der, err := x509.MarshalPKCS8PrivateKey(key)
			check(t, err)
			l := newLaptop(t)
			check(t, os.WriteFile(filepath.Join(l.dir, "plain.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
			l.run(true, "seed keygen stranger")
			l.run(true, "cosign import-key-pair --key plain.pem --output-key-prefix "+kind)
			l.bothWays(withReferrers(t), kind)
		})
	}
}
