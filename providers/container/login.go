package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/internal/publickey"
)

// authorizeScript takes the user as $1, and a password and a public key as two
// lines of input, either of which may be empty. It adds and never takes away,
// so laptops do not lock each other out. Docker 29 may run it with the umask 0,
// and sudo ignores a file that anyone can write.
const authorizeScript = `
umask 077
IFS= read -r password
IFS= read -r key
exec 9>/run/sealer-authorize.lock
flock 9
id -- "$1" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash -- "$1"
if [ "$1" != root ]; then
	sudoers=/etc/sudoers.d/sealer-$(id -u -- "$1")
	printf '"%s" ALL=(ALL) NOPASSWD: ALL\n' "$1" >"$sudoers"
	chmod 440 "$sudoers"
fi
[ -z "$password" ] || printf '%s:%s\n' "$1" "$password" | chpasswd
dir=$(getent passwd -- "$1" | cut -d: -f6)/.ssh
if [ -n "$key" ] && ! grep -qsxF -- "$key" "$dir/authorized_keys"; then
	mkdir -p "$dir"
	printf '%s\n' "$key" >>"$dir/authorized_keys"
	chown -R -- "$1:" "$dir"
fi`

// login is the account that the seed uses on every host.
type login struct {
	// ssh is what the seed is told.
	ssh clusterfile.SSH
	// ownKey says that the provider made the key, the file giving neither key nor password.
	ownKey bool
	// password and publicKey are what the hosts are told.
	password, publicKey string
}

// login settles how to log in. It needs none of the user's secrets.
func (p *Provider) login(file *clusterfile.File) (login, error) {
	l := login{ssh: file.SSH}
	l.ssh.User = cmp.Or(l.ssh.User, "root")
	if l.ssh.PK != "" && !l.ssh.Passwd.IsZero() {
		// Files written for sealer often name a key that is not there beside the password.
		if _, err := p.files().Read(l.ssh.PK); errors.Is(err, fs.ErrNotExist) {
			p.progress(fmt.Sprintf("ssh.pk %s does not exist; logging in with the password only", l.ssh.PK))
			l.ssh.PK, l.ssh.PKPasswd, l.ssh.Cert = "", clusterfile.Secret{}, ""
		}
	}
	if l.ssh.PK != "" || !l.ssh.Passwd.IsZero() {
		return l, nil
	}
	dir, err := p.dir(file)
	if err != nil {
		return login{}, err
	}
	l.ownKey, l.ssh.PK, l.ssh.PKPasswd, l.ssh.Cert = true, filepath.Join(dir, "id_ed25519"), clusterfile.Secret{}, ""
	if err := ensureKey(l.ssh.PK); err != nil {
		return login{}, fmt.Errorf("make the SSH key %s: %w", l.ssh.PK, err)
	}
	if l.publicKey, err = publickey.Read(p.files(), l.ssh.PK, clusterfile.Secret{}); err != nil {
		return login{}, fmt.Errorf("read the SSH key %s (delete it to get a new one): %w", l.ssh.PK, err)
	}
	return l, nil
}

// resolve reads the password and the key that the file names.
func (p *Provider) resolve(l *login) (err error) {
	if l.password, err = p.files().Password(userfiles.Secret(l.ssh.Passwd)); err != nil {
		return fmt.Errorf("ssh.passwd: %w", err)
	}
	if l.ownKey || l.ssh.PK == "" {
		return nil
	}
	if l.publicKey, err = publickey.Read(p.files(), l.ssh.PK, l.ssh.PKPasswd); err != nil {
		return fmt.Errorf("ssh.pk %s: %w", l.ssh.PK, err)
	}
	return nil
}

func (p *Provider) authorize(ctx context.Context, name string, l login) error {
	input := strings.NewReader(l.password + "\n" + l.publicKey + "\n")
	if _, err := p.engine.Exec(ctx, name, input, "sh", "-ec", authorizeScript, "sh", l.ssh.User); err != nil {
		return fmt.Errorf("set up the login of %q: %w", l.ssh.User, err)
	}
	return nil
}

func (p *Provider) files() userfiles.Dir { return userfiles.Dir(p.BaseDir) }
