package container

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/hostimage"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// writeKnownHosts records the host keys as the engine shows them, so that not
// even the first connection is taken on trust. It returns the file's path.
func (p *Provider) writeKnownHosts(ctx context.Context, file *clusterfile.File, members []member) (string, error) {
	dir, err := p.dir(file)
	if err != nil {
		return "", err
	}
	lines := make([]string, len(members))
	if err := each(members, func(i int, m member) error {
		text, err := p.hostKey(ctx, m)
		if err != nil || len(text) == 0 {
			return err
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return fmt.Errorf("%s: read %s: %w", m.Name, hostimage.HostKeyFile, err)
		}
		lines[i] = knownhosts.Line([]string{m.endpoint(sshPort)}, key) + " " + m.Name + "\n"
		return nil
	}); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "known_hosts")
	if err := userfiles.WritePrivate(path, []byte(strings.Join(lines, ""))); err != nil {
		return "", fmt.Errorf("write %s: %w", path, err)
	}
	return path, nil
}

// hostKey is empty for a host that has never booted.
func (p *Provider) hostKey(ctx context.Context, m member) ([]byte, error) {
	if m.Running {
		text, err := p.engine.Exec(ctx, m.Name, nil, "sh", "-c", `[ ! -e "$1" ] || cat "$1"`, "sh", hostimage.HostKeyFile)
		return []byte(text), err
	}
	text, err := p.engine.ReadFile(ctx, m.Name, hostimage.HostKeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// ensureKey makes a private key at path unless there is one.
func ensureKey(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// These fail only for another source of randomness, or another type of key.
	_, key, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(key, "sealer-seed")
	own := path + "." + rand.Text()
	defer os.Remove(own)
	if err := userfiles.WritePrivate(own, pem.EncodeToMemory(block)); err != nil {
		return err
	}
	// A link never replaces a file, so of two seeds at once the first one's key stands.
	if err := os.Link(own, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
