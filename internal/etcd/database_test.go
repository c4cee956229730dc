package etcd

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func TestADatabaseIsCopiedOnlyWhileItIsWholeAndStill(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "member", "snap", "db")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	// It stays open and locked, as under an etcd that waits for a quorum.
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	read := func(meanwhile func() error) ([]byte, error) {
		d, err := OpenDatabase(dir)
		if err != nil {
			return nil, err
		}
		defer d.Close()
		if err := meanwhile(); err != nil {
			t.Fatal(err)
		}
		data := make([]byte, d.Size())
		_, err = io.ReadFull(d, data)
		return data, err
	}
	nothing := func() error { return nil }

	file, readErr := os.ReadFile(path)
	digest := sha256.Sum256(file)
	if got, err := read(nothing); errors.Join(err, readErr) != nil || !bytes.Equal(got, append(file, digest[:]...)) {
		t.Errorf("got %d bytes of a file of %d: %v", len(got), len(file), err)
	}
	if _, err := read(func() error { return db.Update(func(*bbolt.Tx) error { return nil }) }); err == nil {
		t.Error("it was copied across a commit")
	}
	if err := errors.Join(db.Close(), os.WriteFile(path, make([]byte, len(file)), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := read(nothing); err == nil {
		t.Error("a zeroed file was copied")
	}
}
