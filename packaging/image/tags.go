package image

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Entry is a tagged image.
type Entry struct {
	Reference string
	Image     *Image
}

// ParseReference checks a name for Tag and returns it as the store keeps it:
// as typed, with ":latest" added when it has neither tag nor digest.
func ParseReference(ref string) (string, error) {
	parsed, err := reference.Parse(ref)
	if err == nil && Digest(ref).Validate() == nil {
		err = errors.New("it is a digest")
	}
	if err != nil {
		return "", fmt.Errorf("%.300q is not an image name such as kubernetes:v1.37.2: %w", ref, err)
	}
	if named, ok := parsed.(reference.Named); ok {
		return reference.TagNameOnly(named).String(), nil
	}
	return ref, nil
}

// Resolve finds an image by name or by digest, or fails with ErrNotFound.
func (s *Store) Resolve(ref string) (*Image, error) {
	if d := Digest(ref); d.Validate() == nil {
		return s.Image(d)
	}
	ref, err := ParseReference(ref)
	if err != nil {
		return nil, err
	}
	tags, err := s.readTags()
	if err != nil {
		return nil, err
	}
	if i := indexOfTag(tags, ref); i >= 0 {
		return s.Image(Digest(tags[i].Digest))
	}
	return nil, fmt.Errorf("image %s: %w", ref, ErrNotFound)
}

// Tag points a name at an image whose metadata the store holds. The name remembers
// the image that it had before, which Collect then spares.
func (s *Store) Tag(ref string, d Digest) error {
	ref, err := ParseReference(ref)
	if err != nil {
		return err
	}
	if _, err := s.Image(d); err != nil {
		return err
	}
	index, err := s.ReadMetadata(d)
	if err != nil {
		return err
	}
	return s.locked(func() error {
		tags, err := s.readTags()
		if err != nil {
			return err
		}
		tag := newTag(ref, d, len(index))
		if i := indexOfTag(tags, ref); i >= 0 {
			if Digest(tags[i].Digest) == d {
				return nil
			}
			tag.Annotations[annotationPrevious] = string(tags[i].Digest)
			tags = slices.Delete(tags, i, i+1)
		}
		tags = append(tags, tag)
		slices.SortFunc(tags, func(a, b oci.Descriptor) int { return cmp.Compare(tagName(a), tagName(b)) })
		return s.writeTags(tags)
	})
}

// Untag removes names, or none if one is unknown, which gives ErrNotFound. Their blobs stay until Collect.
func (s *Store) Untag(refs ...string) error {
	return s.locked(func() error {
		tags, err := s.readTags()
		if err != nil {
			return err
		}
		kept := slices.Clone(tags)
		for _, ref := range refs {
			ref, err := ParseReference(ref)
			if err != nil {
				return err
			}
			if indexOfTag(tags, ref) < 0 {
				return fmt.Errorf("the name %s: %w", ref, ErrNotFound)
			}
			kept = slices.DeleteFunc(kept, func(tag oci.Descriptor) bool { return tagName(tag) == ref })
		}
		return s.writeTags(kept)
	})
}

// List returns the tagged images, sorted by name.
func (s *Store) List() ([]Entry, error) {
	tags, err := s.readTags()
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(tags))
	for _, tag := range tags {
		img, err := s.Image(Digest(tag.Digest))
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read; build or pull it again: %w", tagName(tag), err)
		}
		entries = append(entries, Entry{Reference: tagName(tag), Image: img})
	}
	return entries, nil
}

func tagName(tag oci.Descriptor) string { return tag.Annotations[oci.AnnotationRefName] }

func indexOfTag(tags []oci.Descriptor, ref string) int {
	return slices.IndexFunc(tags, func(tag oci.Descriptor) bool { return tagName(tag) == ref })
}
