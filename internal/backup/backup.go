// Package backup is the archive from which a cluster is restored: a gzipped tar of
// cluster.json and etcd.db, encrypted with age if it has recipients.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan/fsm"
)

const (
	clusterEntry   = "cluster.json"
	snapshotEntry  = "etcd.db"
	maxClusterSize = 64 << 20
	ageIntro       = "age-encryption.org/"
)

// ErrEncrypted means that none of the identities opens the archive.
var ErrEncrypted = errors.New("it is encrypted, and no identity that was given opens it")

// Cluster is all of an archive but the snapshot.
type Cluster struct {
	Taken time.Time `json:"taken"`
	// State has the spec, and no plans.
	State fsm.State `json:"state"`
	// Kubernetes is the newest version that a master ran, and so that may have written the snapshot.
	Kubernetes string         `json:"kubernetes"`
	Keys       pki.Kubernetes `json:"keys"`
	// Agents is the agents' CA, which only the first release's archives have. No restore needs it.
	Agents     pki.CA         `json:"agents,omitzero"`
	MemberList pki.MemberList `json:"roster"`
	// Gaps says what an archive that was taken without quorum may lack.
	Gaps []string `json:"gaps,omitempty"`
}

// Write makes an archive. It fails unless the snapshot has this size and matches the digest at its end.
func Write(w io.Writer, recipients []string, c Cluster, snapshot io.Reader, size int64) error {
	var layers []io.Closer
	if len(recipients) > 0 {
		keys, err := age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n")))
		if err != nil {
			return err
		}
		sealed, err := age.Encrypt(w, keys...)
		if err != nil {
			return err
		}
		w, layers = sealed, append(layers, sealed)
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	description, err := record.Marshal(c)
	if err != nil {
		return err
	}
	header := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: c.Taken})
	}
	if err := header(clusterEntry, int64(len(description))); err != nil {
		return err
	}
	if _, err := archive.Write(description); err != nil {
		return err
	}
	if err := header(snapshotEntry, size); err != nil {
		return err
	}
	if err := copySnapshot(archive, snapshot, size); err != nil {
		return err
	}
	for _, layer := range append([]io.Closer{archive, zipped}, layers...) {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}

func copySnapshot(to io.Writer, snapshot io.Reader, size int64) error {
	hash := sha256.New()
	var digest bytes.Buffer
	_, err := io.CopyN(io.MultiWriter(to, hash), snapshot, size-sha256.Size)
	if err == nil {
		_, err = io.CopyN(io.MultiWriter(to, &digest), snapshot, sha256.Size)
	}
	if err == nil && !bytes.Equal(digest.Bytes(), hash.Sum(nil)) {
		err = errors.New("it does not match its digest")
	}
	if err != nil {
		return fmt.Errorf("etcd's snapshot: %w", err)
	}
	return nil
}

// Read copies an archive's snapshot to a writer, and gives the rest. It returns
// no error only for an archive that is whole to its last byte.
func Read(r io.Reader, identities []age.Identity, snapshot io.Writer) (c Cluster, err error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if intro, _ := buffered.Peek(len(ageIntro)); Encrypted(intro) {
		r, err = age.Decrypt(buffered, identities...)
		if _, locked := errors.AsType[*age.NoIdentityMatchError](err); locked || len(identities) == 0 {
			return c, ErrEncrypted
		} else if err != nil {
			return c, damaged(err)
		}
	}
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return c, errNoBackup
	}
	archive := tar.NewReader(unzipped)
	header, err := archive.Next()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return c, damaged(err)
	} else if err != nil || header.Name != clusterEntry || header.Size > maxClusterSize {
		return c, errNoBackup
	}
	description, err := io.ReadAll(archive)
	if err != nil {
		return c, damaged(err)
	}
	if c, err = record.Unmarshal[Cluster](description); err != nil {
		return c, fmt.Errorf("its %s cannot be read: %w", clusterEntry, err)
	}
	if header, err = archive.Next(); err == nil && header.Name != snapshotEntry {
		return c, errNoBackup
	} else if err == nil {
		err = copySnapshot(snapshot, archive, header.Size)
	}
	if err == nil {
		// gzip's checksum, and age's last chunk, are checked only at the end.
		_, err = io.Copy(io.Discard, unzipped)
	}
	return c, damaged(err)
}

var errNoBackup = errors.New("it is not a backup that sealer made")

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it is cut short or damaged: %w", err)
}
