package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

var defaultKeys = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// credential is one thing to log in with: a key, a certificate or, with no signer, a password.
type credential struct {
	// name is how errors speak of it.
	name     string
	signer   ssh.Signer
	password string
}

// credentialList collects credentials in the order in which they are tried. What the Clusterfile
// names must work; what is merely found is passed over when it does not.
type credentialList struct {
	keys       *keyring
	passphrase string
	// mayUseAgent lets the agent sign for a key file that cannot be opened.
	mayUseAgent bool
	agentSocket string
	list        []credential
	passedOver  []string
}

func (d *Dialer) credentials(e *endpoint, login clusterfile.SSH, config *hostConfig, password string) ([]credential, error) {
	socket, useAgent, err := config.agentSocket(e)
	if login.Agent != nil {
		socket, useAgent = cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK")), *login.Agent
	}
	l := &credentialList{keys: d.keys, mayUseAgent: useAgent, agentSocket: socket}
	l.passOver(err)
	if l.passphrase, err = d.files.Reveal(userfiles.Secret(login.PKPasswd)); err != nil {
		return nil, fmt.Errorf("pkPasswd: %w", err)
	}
	if err := l.addNamedKeys(login, d.files); err != nil {
		return nil, err
	}
	if password != "" {
		l.list = append(l.list, credential{name: "the password", password: password})
	}
	if login.PK == "" {
		// A certificate or a passphrase calls for a key, even beside a password.
		search := password == "" || login.Cert != "" || l.passphrase != ""
		l.addFoundKeys(e, config, search)
	}

	if login.Cert != "" {
		path, err := d.files.Path(login.Cert)
		if err == nil {
			err = l.addCertificate(path)
		}
		if err != nil {
			return nil, fmt.Errorf("cert: %w", err)
		}
	} else {
		for _, path := range l.expand(e, config, slices.Concat(config.values["certificatefile"]...)) {
			l.passOver(l.addCertificate(path))
		}
	}

	if len(l.list) == 0 {
		reasons := append([]string{"nothing to log in with as " + e.user}, l.passedOver...)
		return nil, fmt.Errorf("%s; set passwd or pk under ssh in the Clusterfile", strings.Join(reasons, "; "))
	}
	return l.list, nil
}

func (l *credentialList) addNamedKeys(login clusterfile.SSH, files userfiles.Dir) error {
	if login.PK != "" {
		path, err := files.Path(login.PK)
		if err == nil {
			err = l.addKeyFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("pk: %w; correct the path, or remove the field", err)
		}
		if err != nil {
			return fmt.Errorf("pk: %w", err)
		}
	}
	if login.Agent != nil && *login.Agent {
		if err := l.addAgentKeys(); err != nil {
			return fmt.Errorf("%w; start one and run ssh-add, or remove `agent: true`", err)
		}
	}
	return nil
}

// addFoundKeys adds the IdentityFiles of ~/.ssh/config and, with search, what ssh would find by itself.
func (l *credentialList) addFoundKeys(e *endpoint, config *hostConfig, search bool) {
	written := slices.Concat(config.values["identityfile"]...)
	if len(written) == 0 && search && config.home != "" {
		written = defaultKeys
	}
	for _, path := range l.expand(e, config, written) {
		l.passOver(l.addKeyFile(path))
	}
	if search && l.mayUseAgent && !config.isOn("identitiesonly") {
		l.passOver(l.addAgentKeys())
	}
}

// expand passes over a path with a token or a variable that is not known, as another credential may do.
func (l *credentialList) expand(e *endpoint, config *hostConfig, written []string) (paths []string) {
	for _, text := range written {
		expanded, err := config.paths(e, []string{text})
		l.passOver(err)
		paths = append(paths, expanded...)
	}
	return paths
}

func (l *credentialList) passOver(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.passedOver = append(l.passedOver, err.Error())
	}
}

func (l *credentialList) addKeyFile(path string) error {
	signer, err := l.keys.file(path, l.passphrase)
	if locked, ok := errors.AsType[*lockedKeyError](err); ok && locked.public != nil && l.mayUseAgent {
		held, _ := l.keys.agent(l.agentSocket)
		if i := slices.IndexFunc(held, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), locked.public) }); i >= 0 {
			signer, err = held[i], nil
		}
	}
	if err != nil {
		return err
	}
	l.insert(len(l.list), "key "+path, signer)
	l.passOver(l.addCertificate(strings.TrimSuffix(path, ".pub") + "-cert.pub"))
	return nil
}

func (l *credentialList) addAgentKeys() error {
	held, err := l.keys.agent(l.agentSocket)
	for _, signer := range held {
		l.insert(len(l.list), "ssh-agent key "+ssh.FingerprintSHA256(signer.PublicKey()), signer)
	}
	return err
}

// addCertificate puts a certificate just before its key.
func (l *credentialList) addCertificate(path string) error {
	public, err := readPublicKey(path)
	if err != nil {
		return err
	}
	cert, ok := public.(*ssh.Certificate)
	if !ok || cert.CertType != ssh.UserCert {
		return fmt.Errorf("%s is not a user certificate; name the -cert.pub file that `ssh-keygen -s` wrote", path)
	}
	if expiry := time.Unix(int64(cert.ValidBefore), 0); cert.ValidBefore < math.MaxInt64 && cert.ValidBefore <= uint64(time.Now().Unix()) {
		return fmt.Errorf("%s expired at %s; have the key signed again", path, expiry.UTC().Format(time.RFC3339))
	}
	i := l.index(cert.Key)
	if i < 0 {
		return fmt.Errorf("%s certifies none of the keys in use; set pk to the key %s", path, ssh.FingerprintSHA256(cert.Key))
	}
	signer, err := ssh.NewCertSigner(cert, l.list[i].signer)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	l.insert(i, "certificate "+path, signer)
	return nil
}

func (l *credentialList) index(key ssh.PublicKey) int {
	return slices.IndexFunc(l.list, func(c credential) bool { return c.signer != nil && sameKey(c.signer.PublicKey(), key) })
}

func (l *credentialList) insert(at int, name string, signer ssh.Signer) {
	if l.index(signer.PublicKey()) < 0 {
		l.list = slices.Insert(l.list, at, credential{name: name, signer: signer})
	}
}
