// Package record encodes what agents store. Every record carries a format
// version, and one from a newer release is refused rather than half understood.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/plainjson"
)

const format = 1

// ErrDamaged marks data that is no record at all, as a fault of the disk leaves it.
var ErrDamaged = errors.New("it is damaged")

// copySuffix names the second copy of a record that exists nowhere else.
const copySuffix = ".copy"

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Marshal encodes a record.
func Marshal(value any) ([]byte, error) {
	return plainjson.Marshal(envelope[any]{Format: format, Data: value})
}

// Unmarshal decodes a record. A field that T lacks is an error: dropping it would lose data.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	var e envelope[json.RawMessage]
	if err := json.Unmarshal(data, &e); err != nil {
		return value, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if e.Format != format {
		return value, fmt.Errorf("the record has format %d, and this agent reads format %d; run the agent that wrote it", e.Format, format)
	}
	err := plainjson.Unmarshal(e.Data, &value)
	return value, err
}

// Load reads a record from a file or, if that is damaged, from its copy. A missing file gives the zero value and false.
func Load[T any](path string) (value T, found bool, err error) {
	if value, found, err = load[T](path); errors.Is(err, ErrDamaged) {
		if copied, found, _ := load[T](path + copySuffix); found {
			return copied, true, nil
		}
	}
	return value, found, err
}

// SaveWithCopy is Save for a record that no other host could give back.
func SaveWithCopy(path string, value any) error {
	// The copy goes first, so it is never behind.
	if err := Save(path+copySuffix, value); err != nil {
		return err
	}
	return Save(path, value)
}

// Repair writes a record and its copy again, if one of them is damaged or the copy is missing.
func Repair(path string) error {
	data, found, err := Load[json.RawMessage](path)
	if err != nil || !found {
		return err
	}
	_, whole, _ := load[json.RawMessage](path)
	if copied, _, _ := load[json.RawMessage](path + copySuffix); whole && bytes.Equal(copied, data) {
		return nil
	}
	return SaveWithCopy(path, data)
}

func load[T any](path string) (value T, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err == nil {
		value, err = Unmarshal[T](data)
	}
	if err != nil {
		return value, false, fmt.Errorf("read %s: %w", path, err)
	}
	return value, true, nil
}

// Save replaces a file, readable by its owner only, and returns once that would survive a power cut.
func Save(path string, value any) error {
	data, err := Marshal(value)
	if err != nil {
		return err
	}
	if err := userfiles.WritePrivate(path, data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir returns once a directory's entries would survive a power cut.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
