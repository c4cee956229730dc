//go:build unix

package ssh

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, key, _ := ed25519.GenerateKey(nil)
	return key, must(ssh.NewSignerFromKey(key))
}

func writeKey(t *testing.T, path string, key ed25519.PrivateKey, passphrase string) string {
	if passphrase != "" {
		return write(t, path, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))))))
	}
	return write(t, path, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))))
}

func authorized(key ssh.PublicKey) string { return string(ssh.MarshalAuthorizedKey(key)) }

func certify(key ssh.PublicKey, ca ssh.Signer, kind uint32, principal string, before uint64) *ssh.Certificate {
	cert := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: before}
	return must(cert, cert.SignCert(strings.NewReader(strings.Repeat("n", 64)), ca))
}

// newDialer gives the test an empty home, whose .ssh it returns, an empty /etc/ssh and no ssh-agent.
func newDialer(t *testing.T) (d *Dialer, dotSSH string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	d = NewDialer(filepath.Join(home, "project"))
	d.limits.firstPause, d.limits.retryFor = time.Millisecond, 0
	d.local = localMachine{user: "me", sshDir: filepath.Join(home, "etc")}
	t.Cleanup(d.Close)
	return d, filepath.Join(home, ".ssh")
}

func dial(t *testing.T, d *Dialer, target Target) *Host {
	t.Helper()
	h, err := d.Dial(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func dialError(t *testing.T, d *Dialer, target Target) error {
	_, err := d.Dial(t.Context(), target)
	return err
}

// wantError wants any error but ErrUnreachable.
func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	checkError(t, err, false, words...)
}

func wantUnreachable(t *testing.T, err error, words ...string) {
	t.Helper()
	checkError(t, err, true, words...)
}

// checkError checks an error's kind and words, and that it shows no password: all in these tests begin with pa55.
func checkError(t *testing.T, err error, unreachable bool, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", words)
	}
	if errors.Is(err, ErrUnreachable) != unreachable || strings.Contains(err.Error(), "pa55") {
		t.Errorf("got %q; want unreachable=%t and no password", err, unreachable)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	t.Log(err)
}
