package etcd

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
)

const boltMagic = 0xED0CDAED

// Database reads a member's database from its disk, in the form of a snapshot. It is for a member
// that serves no client, as none does that has started without a quorum.
type Database struct {
	file *os.File
	size int64
	// head is the file's first two pages, one of which bbolt writes last in each transaction.
	head   []byte
	unread io.Reader
	// hash is nil once the file has been read, and only the digest is left.
	hash hash.Hash
}

// OpenDatabase takes etcd's data directory. etcd may be running.
func OpenDatabase(dataDir string) (*Database, error) {
	file, err := os.Open(filepath.Join(dataDir, "member", "snap", "db"))
	if err != nil {
		return nil, err
	}
	d := &Database{file: file, hash: sha256.New()}
	var info os.FileInfo
	if d.head, err = d.readHead(); err == nil {
		info, err = file.Stat()
	}
	// The magic number follows the page's header.
	if err == nil && (binary.NativeEndian.Uint32(d.head[16:]) != boltMagic || info.Size()%int64(os.Getpagesize()) != 0) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", file.Name(), err), file.Close())
	}
	d.size, d.unread = info.Size(), io.TeeReader(io.LimitReader(file, info.Size()), d.hash)
	return d, nil
}

func (d *Database) readHead() ([]byte, error) {
	head := make([]byte, 2*os.Getpagesize())
	_, err := d.file.ReadAt(head, 0)
	return head, err
}

// Size counts the digest that follows the database.
func (d *Database) Size() int64 { return d.size + sha256.Size }

// Read fails before the digest if etcd has committed meanwhile, since the copy may then be torn.
func (d *Database) Read(p []byte) (int, error) {
	n, err := d.unread.Read(p)
	if !errors.Is(err, io.EOF) || d.hash == nil {
		return n, err
	}
	if head, err := d.readHead(); err != nil || !bytes.Equal(head, d.head) {
		return n, errors.Join(err, errors.New("etcd wrote to its database while that was being copied; try again"))
	}
	d.unread, d.hash = bytes.NewReader(d.hash.Sum(nil)), nil
	return n, nil
}

// Close closes the file.
func (d *Database) Close() { _ = d.file.Close() }
