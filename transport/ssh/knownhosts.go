package ssh

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownHostsMu makes looking a host up and recording it one step. Other processes only append too.
var knownHostsMu sync.Mutex

// knownHosts is the known_hosts files as they concern one host. The files are read here because
// package knownhosts does not tell which of a host's lines are CAs, nor look at the key
// inside a certificate, and both decide whether a key has changed.
type knownHosts struct {
	// files are all read. A new host is recorded in recordIn, if that is set, and with hashed not under its plain name.
	files    []string
	recordIn string
	hashed   bool
	// shared are those of files that are the machine's. Like ssh, the seed goes on without one that it cannot read.
	shared []string
	// strictBy is the setting under which a new host is refused, if there is one.
	strictBy string
	revoked  []knownKey
	// name is host or [host]:port; principal never has the port.
	name, principal string
}

type knownKey struct {
	marker, file string
	line         int
	key          ssh.PublicKey
}

const (
	markAuthority = "@cert-authority"
	markRevoked   = "@revoked"
)

// lookUp returns the host's lines, passing over any that cannot be parsed.
func (k knownHosts) lookUp() ([]knownKey, error) {
	known := slices.Clone(k.revoked)
	for _, file := range k.files {
		text, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !slices.Contains(k.shared, file) {
			return nil, fmt.Errorf("read the known host keys: %w", err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			entry, fields := knownKey{file: file, line: i + 1}, strings.Fields(line)
			if len(fields) > 0 && (fields[0] == markAuthority || fields[0] == markRevoked) {
				entry.marker, fields = fields[0], fields[1:]
			}
			if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
				continue
			}
			// As in OpenSSH, a CA that is named without a port covers every port.
			if !namesHost(fields[0], k.name) && (entry.marker == "" || !namesHost(fields[0], k.principal)) {
				continue
			}
			if entry.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(fields[1] + " " + fields[2])); err == nil {
				known = append(known, entry)
			}
		}
	}
	return known, nil
}

func namesHost(field, name string) bool {
	hashed, ok := strings.CutPrefix(field, "|1|")
	if !ok {
		return matchesPatterns(strings.ToLower(field), name)
	}
	encodedSalt, sum, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

// algorithms lists first the host key algorithms that can be checked. A host has several keys, and
// would seem changed if it showed one that was never recorded.
func (k knownHosts) algorithms() ([]string, error) {
	known, err := k.lookUp()
	rank := func(algorithm string) int {
		isCert := strings.Contains(algorithm, "-cert-")
		keyType := algorithm
		if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case isCert && slices.ContainsFunc(known, func(e knownKey) bool { return e.marker == markAuthority }):
			return 0
		case slices.ContainsFunc(known, func(e knownKey) bool { return e.marker == "" && e.key.Type() == keyType }):
			return 1
		case algorithm == ssh.KeyAlgoED25519:
			return 2
		case !isCert:
			return 3
		}
		return 4
	}
	algorithms := ssh.SupportedAlgorithms().HostKeys
	slices.SortStableFunc(algorithms, func(a, b string) int { return rank(a) - rank(b) })
	return algorithms, err
}

// verify accepts a key that is known or certified, records the key of a new host where that is allowed, and refuses any other.
func (k knownHosts) verify(key ssh.PublicKey) error {
	knownHostsMu.Lock()
	defer knownHostsMu.Unlock()
	known, err := k.lookUp()
	if err != nil {
		return err
	}
	cert, certified := key.(*ssh.Certificate)
	if certified {
		key = cert.Key
	}
	var recorded []knownKey
	var authority *knownKey
	for _, e := range known {
		signedIt := certified && sameKey(e.key, cert.SignatureKey)
		switch {
		case e.marker == markRevoked && (signedIt || sameKey(e.key, key)):
			return fmt.Errorf("its host key %s is revoked at %s:%d; give the host a new key", ssh.FingerprintSHA256(key), e.file, e.line)
		case e.marker == markAuthority && signedIt:
			authority = &e
		case e.marker == "":
			recorded = append(recorded, e)
		}
	}
	switch {
	case slices.ContainsFunc(recorded, func(e knownKey) bool { return sameKey(e.key, key) }):
		return nil
	case authority != nil:
		checker := ssh.CertChecker{IsHostAuthority: func(ssh.PublicKey, string) bool { return true }}
		if err := checker.CheckHostKey(net.JoinHostPort(k.principal, "22"), nil, cert); err != nil {
			return fmt.Errorf(
				"its host certificate, from the authority at %s:%d, is not valid: %w; have the host's key signed again",
				authority.file,
				authority.line,
				err,
			)
		}
		return nil
	case len(recorded) > 0:
		old := recorded[max(0, slices.IndexFunc(recorded, func(e knownKey) bool { return e.key.Type() == key.Type() }))]
		return fmt.Errorf(
			"its host key has changed: it shows %s, but %s:%d has %s. Someone may be intercepting the connection, so no credential was sent. If the host was reinstalled, run: %s",
			ssh.FingerprintSHA256(key),
			old.file,
			old.line,
			ssh.FingerprintSHA256(old.key),
			quote("ssh-keygen", "-R", k.name, "-f", old.file),
		)
	case k.strictBy != "":
		return fmt.Errorf(
			"its host key %s is not known, and ssh's configuration has %s, so no credential was sent; check that key, and list it for %s in %s",
			ssh.FingerprintSHA256(key),
			k.strictBy,
			k.name,
			cmp.Or(k.recordIn, "a known_hosts file"),
		)
	case k.recordIn == "":
		return nil
	}
	name := k.name
	if k.hashed {
		name = knownhosts.HashHostname(name)
	}
	if err := appendLine(k.recordIn, name+" "+string(ssh.MarshalAuthorizedKey(key))); err != nil {
		return fmt.Errorf("record its host key: %w; make that file writable, or name another with UserKnownHostsFile in ~/.ssh/config", err)
	}
	return nil
}

// appendLine adds a whole line in one write, first ending the file's last line if need be.
func appendLine(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if text, _ := os.ReadFile(path); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		line = "\n" + line
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line)
	return errors.Join(err, f.Close())
}
