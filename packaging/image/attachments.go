package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// attachmentDir has a directory for each image, in which a file is named by its digest. It is outside the OCI
// layout, so that a release which knows no attachments can still use the store.
const attachmentDir = "attachments"

// Attachment is a document about an image, such as a signature or an SBOM. It is no part of the image, whose digest it leaves as it is.
type Attachment struct {
	MediaType string `json:"mediaType"`
	// Annotations are those of its layer in a registry.
	Annotations map[string]string `json:"annotations,omitempty"`
	Content     []byte            `json:"content"`
}

// Encode gives the form in which stores and archives hold it.
func (a Attachment) Encode() []byte {
	data, _ := json.Marshal(a) // texts and bytes always encode
	return data
}

// Digest is that of the encoded form.
func (a Attachment) Digest() Digest { return DigestOf(a.Encode()) }

// TooLarge reports whether no store or archive can hold it.
func (a Attachment) TooLarge() bool { return len(a.Encode()) > MaxMetadataSize }

// DecodeAttachment is the reverse of Encode.
func DecodeAttachment(data []byte) (a Attachment, _ error) {
	err := json.Unmarshal(data, &a)
	return a, err
}

// Attach adds to an image's attachments. They stay as long as the image does, under whichever name.
func (s *Store) Attach(d Digest, attachments ...Attachment) error {
	if err := d.Validate(); err != nil {
		return err
	}
	for _, a := range attachments {
		if err := s.attach(d, a); err != nil {
			return fmt.Errorf("attach %s to %s: %w", a.MediaType, d, err)
		}
	}
	return nil
}

func (s *Store) attach(d Digest, a Attachment) error {
	if a.TooLarge() {
		return metadataTooLarge(a.Digest())
	}
	path := s.path(attachmentDir, d.hex(), a.Digest().hex())
	// Loading what the store has already needs no room.
	if held, err := os.ReadFile(path); err == nil && bytes.Equal(held, a.Encode()) {
		return nil
	}
	f, err := s.TempFile()
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Writer().Write(a.Encode()); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.File.Close(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Attachments gives an image's, in a stable order. A damaged one gives ErrCorrupt.
func (s *Store) Attachments(d Digest) (attachments []Attachment, _ error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(s.path(attachmentDir, d.hex()))
	if err != nil {
		return nil, ignoreNotExist(err)
	}
	for _, file := range files {
		want, path := Digest(digestPrefix+file.Name()), s.path(attachmentDir, d.hex(), file.Name())
		if want.Validate() != nil {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		a, err := DecodeAttachment(data)
		if err != nil || DigestOf(data) != want {
			return nil, fmt.Errorf("%s: %w; remove that file, and sign, pull or load the image again", path, ErrCorrupt)
		}
		attachments = append(attachments, a)
	}
	return attachments, nil
}

// collectAttachments removes those of the images that are not wanted.
func (s *Store) collectAttachments(wanted map[Digest]bool) error {
	images, err := os.ReadDir(s.path(attachmentDir))
	err = ignoreNotExist(err)
	for _, dir := range images {
		if d := Digest(digestPrefix + dir.Name()); d.Validate() == nil && !wanted[d] {
			err = errors.Join(err, os.RemoveAll(s.path(attachmentDir, dir.Name())))
		}
	}
	return err
}
