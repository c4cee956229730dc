// Package userfiles reads the keys and secrets that a Clusterfile names, for providers that pass them to new hosts.
package userfiles

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// Dir is where relative paths resolve.
type Dir string

// PublicKey is the authorized_keys line of a key file.
func (d Dir) PublicKey(path string, passphrase clusterfile.Secret) (string, error) {
	pem, err := d.Read(path)
	if err != nil {
		return "", err
	}
	if key, _, _, _, err := ssh.ParseAuthorizedKey(pem); err == nil {
		return authorizedLine(key), nil // ssh-agent holds the private half
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if locked := (*ssh.PassphraseMissingError)(nil); errors.As(err, &locked) {
		if locked.PublicKey != nil {
			return authorizedLine(locked.PublicKey), nil
		}
		var text string
		if text, err = d.Reveal(passphrase); err == nil {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(text))
		}
		if err != nil {
			return "", fmt.Errorf("unlock it with ssh.pkPasswd: %w", err)
		}
	}
	if err != nil {
		return "", err
	}
	return authorizedLine(signer.PublicKey()), nil
}

func authorizedLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Reveal must read a secret exactly as the SSH transport does.
func (d Dir) Reveal(secret clusterfile.Secret) (string, error) {
	switch {
	case secret.FromEnv != "":
		text := os.Getenv(secret.FromEnv)
		if text == "" {
			return "", fmt.Errorf("the environment variable %s is empty or not set; export it", secret.FromEnv)
		}
		return text, nil
	case secret.FromFile != "":
		data, err := d.Read(secret.FromFile)
		text := string(data)
		if line, ok := strings.CutSuffix(text, "\n"); ok {
			text = strings.TrimSuffix(line, "\r")
		}
		if err == nil && text == "" {
			err = fmt.Errorf("%s is empty; write the secret there", secret.FromFile)
		}
		return text, err
	}
	return secret.Text, nil
}

// Read reads a path as a user types it, "~/" included.
func (d Dir) Read(path string) ([]byte, error) {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(string(d), path)
	}
	return os.ReadFile(path)
}
