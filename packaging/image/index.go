package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// recoveredName, with a part of its digest as the tag, names an image whose own name was lost.
const recoveredName = "recovered"

// NewLayoutIndex makes the index.json of a store or an archive. No digest covers that file, so it gets a checksum of its own.
func NewLayoutIndex(entries []oci.Descriptor, annotations map[string]string) oci.Index {
	index := oci.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex,
		Manifests: entries, Annotations: map[string]string{},
	}
	maps.Copy(index.Annotations, annotations)
	index.Annotations[annotationChecksum] = checksumOf(index)
	return index
}

// ParseLayoutIndex fails with ErrCorrupt for a damaged index.json. That of the first release, or of another tool, has no checksum.
func ParseLayoutIndex(data []byte) (index oci.Index, hasChecksum bool, _ error) {
	if err := json.Unmarshal(data, &index); err != nil {
		return index, false, fmt.Errorf("%s: %w: %w", oci.ImageIndexFile, ErrCorrupt, err)
	}
	checksum, hasChecksum := index.Annotations[annotationChecksum]
	if hasChecksum && checksum != checksumOf(index) {
		return index, true, fmt.Errorf("%s, which holds the names: %w", oci.ImageIndexFile, ErrCorrupt)
	}
	return index, hasChecksum, nil
}

// checksumOf covers each entry's digest, and every annotation but the checksum's own.
func checksumOf(index oci.Index) string {
	others := map[string]string{}
	maps.Copy(others, index.Annotations)
	delete(others, annotationChecksum)
	covered := []any{others}
	for _, entry := range index.Manifests {
		covered = append(covered, entry.Digest, entry.Annotations)
	}
	data, _ := json.Marshal(covered) // strings and maps of them cannot fail
	return string(DigestOf(data))
}

// RepairIndex writes index.json or its copy again if that is missing, damaged or outdated. If it was index.json, it says what
// became of the names. A store that is not repaired still works, and the next change of a name repairs it.
func (s *Store) RepairIndex() (outcome string, _ error) {
	tags, indexErr := s.readIndex(oci.ImageIndexFile)
	copied, copyErr := s.readIndex(indexCopyFile)
	switch {
	case indexErr == nil && copyErr == nil && reflect.DeepEqual(tags, copied):
		return "", nil
	case isDamage(indexErr) && copyErr == nil:
		outcome = s.path(oci.ImageIndexFile) + " was damaged, and the names are taken from its copy"
	case isDamage(indexErr):
		outcome = fmt.Sprintf("%s was damaged, so the store's images are now named %s:DIGEST; name them again with `sealer-seed tag`",
			s.path(oci.ImageIndexFile), recoveredName)
	}
	return outcome, s.locked(func() error {
		tags, err := s.readTags()
		if err != nil {
			return err
		}
		return s.writeTags(tags)
	})
}

func isDamage(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, fs.ErrNotExist) }

// readTags falls back on the copy of index.json, and then on the blobs, so that Collect loses no image to a damaged file.
func (s *Store) readTags() ([]oci.Descriptor, error) {
	for _, file := range []string{oci.ImageIndexFile, indexCopyFile} {
		tags, err := s.readIndex(file)
		if !isDamage(err) {
			return tags, err
		}
	}
	return s.recoverTags()
}

func (s *Store) readIndex(file string) ([]oci.Descriptor, error) {
	data, err := os.ReadFile(s.path(file))
	if err != nil {
		return nil, err
	}
	index, _, err := ParseLayoutIndex(data)
	if err == nil && index.Manifests == nil {
		err = ErrCorrupt
	}
	return index.Manifests, err
}

// recoverTags makes up a name for each image whose metadata is among the blobs.
func (s *Store) recoverTags() ([]oci.Descriptor, error) {
	files, err := os.ReadDir(s.path(blobDir))
	tags := []oci.Descriptor{}
	for _, file := range files {
		d := Digest(digestPrefix + file.Name())
		data, err := s.ReadMetadata(d)
		if err != nil || !bytes.Contains(data, []byte(annotationFormat)) {
			continue
		}
		if _, err := s.Image(d); err == nil {
			tags = append(tags, newTag(fmt.Sprintf("%s:%.12s", recoveredName, d.hex()), d, len(data)))
		}
	}
	return tags, err
}

func newTag(name string, d Digest, size int) oci.Descriptor {
	return oci.Descriptor{
		MediaType: oci.MediaTypeImageIndex, Digest: digest.Digest(d), Size: int64(size),
		Annotations: map[string]string{oci.AnnotationRefName: name},
	}
}

// writeTags needs the store's lock.
func (s *Store) writeTags(tags []oci.Descriptor) error {
	s.removeUnfinishedIndexes()
	data, err := json.Marshal(NewLayoutIndex(tags, nil))
	if err != nil {
		return err
	}
	if err := s.writeIndex(oci.ImageIndexFile, data); err != nil {
		return err
	}
	if err := s.writeIndex(indexCopyFile, data); err != nil {
		return ignoreNotExist(os.Remove(s.path(indexCopyFile))) // no copy is better than an outdated one
	}
	return nil
}

// writeIndex writes over the old file if the disk has no room for a second, so that names can be removed to make room.
// Should that be cut short, the other of index.json and its copy is whole.
func (s *Store) writeIndex(file string, data []byte) error {
	replaceErr := s.replaceFile(s.path(file), data, 0o600)
	if replaceErr == nil {
		return nil
	}
	old, err := os.OpenFile(s.path(file), os.O_WRONLY, 0)
	if err != nil {
		return replaceErr
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil || info.Size() < int64(len(data)) {
		return replaceErr
	}
	if _, err := old.WriteAt(data, 0); err != nil {
		return replaceErr
	}
	return errors.Join(old.Truncate(int64(len(data))), old.Sync())
}

// removeUnfinishedIndexes removes what atomicwriter leaves when it is killed.
func (s *Store) removeUnfinishedIndexes() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".tmp-"+oci.ImageIndexFile) {
			_ = os.Remove(s.path(entry.Name())) // it costs only space
		}
	}
}
