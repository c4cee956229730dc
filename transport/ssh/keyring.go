package ssh

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sealer-seed/sealer/internal/userfiles"
)

const agentAnswerLimit = 10 * time.Second

// keyring decrypts each key file once, which is slow by design, and asks each ssh-agent once.
type keyring struct {
	life context.Context

	mu    sync.Mutex
	files map[keyFileID]ssh.Signer
	// agents lists the keys of an ssh-agent, by its socket.
	agents map[string]func() ([]ssh.Signer, error)
}

// newKeyring keeps any connection to an ssh-agent until life ends.
func newKeyring(life context.Context) *keyring {
	return &keyring{life: life, files: map[keyFileID]ssh.Signer{}, agents: map[string]func() ([]ssh.Signer, error){}}
}

// agent lists the keys of the ssh-agent at a socket, or with none, of the platform's default.
func (k *keyring) agent(socket string) ([]ssh.Signer, error) {
	k.mu.Lock()
	if k.agents[socket] == nil {
		k.agents[socket] = sync.OnceValues(func() ([]ssh.Signer, error) { return agentKeys(k.life, socket) })
	}
	list := k.agents[socket]
	k.mu.Unlock()
	return list()
}

type keyFileID struct{ content, passphrase string }

// lockedKeyError is a key file that only an ssh-agent holding the same key can sign for.
type lockedKeyError struct {
	reason string
	// public is nil when it is not known.
	public ssh.PublicKey
}

func (e *lockedKeyError) Error() string { return e.reason }

// file reads a private key. A key that needs no passphrase ignores the one given.
func (k *keyring) file(path, passphrase string) (ssh.Signer, error) {
	content, err := userfiles.Read(path)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	id := keyFileID{string(content), passphrase}
	if signer, ok := k.files[id]; ok {
		return signer, nil
	}
	signer, err := parseKey(path, content, passphrase)
	if err != nil {
		return nil, err
	}
	k.files[id] = signer
	return signer, nil
}

func parseKey(path string, content []byte, passphrase string) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey(content)
	if encrypted, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if passphrase == "" {
			public := encrypted.PublicKey
			if public == nil {
				public, _ = readPublicKey(path + ".pub")
			}
			return nil, &lockedKeyError{path + " needs a passphrase; set pkPasswd, or add the key to ssh-agent", public}
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(content, []byte(passphrase))
		if errors.Is(err, x509.IncorrectPasswordError) {
			return nil, fmt.Errorf("pkPasswd is not the passphrase of %s; correct it", path)
		}
	}
	if err == nil {
		return signer, nil
	}
	if public, _, _, _, notPublic := ssh.ParseAuthorizedKey(content); notPublic == nil {
		return nil, &lockedKeyError{path + " is a public key; name the private key's file, or add that key to ssh-agent", public}
	}
	return nil, fmt.Errorf("%s is not a private key in OpenSSH or PEM format: %w", path, err)
}

func readPublicKey(path string) (ssh.PublicKey, error) {
	content, err := userfiles.Read(path)
	if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(content)
	if err != nil {
		return nil, fmt.Errorf("%s is not an OpenSSH public key or certificate: %w", path, err)
	}
	return key, nil
}

func agentKeys(life context.Context, socket string) ([]ssh.Signer, error) {
	conn, err := dialAgent(socket)
	if err != nil {
		return nil, fmt.Errorf("ssh-agent: %w", err)
	}
	context.AfterFunc(life, func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(agentAnswerLimit))
	keys, err := agent.NewClient(conn).Signers()
	_ = conn.SetDeadline(time.Time{})
	if len(keys) == 0 {
		return nil, fmt.Errorf("ssh-agent: %w", cmp.Or(err, errors.New("it holds no key")))
	}
	return keys, nil
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
