// Package publickey finds the public half of a Clusterfile's key, for providers that pass it to new hosts.
package publickey

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// Read gives the authorized_keys line of a key file.
func Read(dir userfiles.Dir, path string, passphrase clusterfile.Secret) (string, error) {
	pem, err := dir.Read(path)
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
		if text, err = dir.Reveal(userfiles.Secret(passphrase)); err == nil {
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
