package image

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// plainName is the syntax of program names, architectures and tags, all of
// which end up in paths or configuration files on hosts.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,127}$`)

// keptImages bounds the images that stay parsed; an upgrade has two in use.
const keptImages = 4

// loadedImage is a parsed image, and its metadata's files as they were just before they were read.
type loadedImage struct {
	image *Image
	files map[string]fs.FileInfo
}

func (l loadedImage) current() bool {
	for path, then := range l.files {
		if now, err := os.Stat(path); err != nil || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return false
		}
	}
	return l.image != nil
}

// Image loads and validates an image. It needs only the index, manifests and configs,
// and fails with ErrNotFound when one is missing. While their files stay as they are,
// it returns the same value and reads nothing.
func (s *Store) Image(d Digest) (*Image, error) {
	s.mu.Lock()
	earlier := s.loaded[d]
	s.mu.Unlock()
	if earlier.current() {
		return earlier.image, nil
	}
	l := loader{store: s, files: map[string]fs.FileInfo{}}
	img, err := l.load(d)
	if err == nil && len(l.missing) > 0 {
		err = fmt.Errorf("metadata %s: %w", l.missing[0], ErrNotFound)
	}
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", d, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.loaded) >= keptImages {
		clear(s.loaded)
	}
	s.loaded[d] = loadedImage{img, l.files}
	return img, nil
}

// MissingMetadata lists the metadata blobs to get next, starting with d itself.
// It is empty once Image(d) works. Damaged metadata counts as missing.
func (s *Store) MissingMetadata(d Digest) ([]Digest, error) {
	l := loader{store: s, files: map[string]fs.FileInfo{}}
	if _, err := l.load(d); err != nil {
		return nil, fmt.Errorf("image %s: %w", d, err)
	}
	return l.missing, nil
}

// loader walks an image's metadata as far as the store holds it.
type loader struct {
	store   *Store
	missing []Digest
	files   map[string]fs.FileInfo
}

// load returns a usable image only if l.missing stays empty.
func (l *loader) load(d Digest) (*Image, error) {
	var index oci.Index
	if _, err := l.decode(d, &index); err != nil || len(l.missing) > 0 {
		return nil, err
	}
	if err := checkIndex(index); err != nil {
		return nil, err
	}
	img := &Image{Digest: d, parts: map[string][]part{}}
	known := map[Digest]Blob{}
	for _, desc := range index.Manifests {
		arch := desc.Platform.Architecture
		manifest, cfg, err := l.loadPlatform(desc)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", arch, err)
		}
		if cfg == nil {
			continue
		}
		if len(img.Architectures) == 0 {
			img.Versions, img.Product = cfg.Versions, cfg.Product
		} else if img.Versions != cfg.Versions {
			return nil, fmt.Errorf("%s holds other versions than %s", arch, img.Architectures[0])
		}
		if img.parts[arch], err = parseParts(manifest.Layers, cfg.Containers, known); err != nil {
			return nil, fmt.Errorf("%s: %w", arch, err)
		}
		img.Architectures = append(img.Architectures, arch)
		img.manifests, img.configs = append(img.manifests, Digest(desc.Digest)), append(img.configs, Digest(manifest.Config.Digest))
	}
	return img, nil
}

func checkIndex(index oci.Index) error {
	text, ours := index.Annotations[annotationFormat]
	if !ours || index.MediaType != oci.MediaTypeImageIndex {
		return ErrNotClusterImage
	}
	if text != strconv.Itoa(formatVersion) {
		return fmt.Errorf("its format is %.20q and this program reads format %d; use a newer release", text, formatVersion)
	}
	if len(index.Manifests) == 0 {
		return errors.New("the index lists no architecture")
	}
	var seen []string
	for _, m := range index.Manifests {
		if m.MediaType != oci.MediaTypeImageManifest || m.Platform == nil || m.Platform.OS != "linux" ||
			!plainName.MatchString(m.Platform.Architecture) {
			return fmt.Errorf("index entry %.80q is not the manifest of a Linux architecture", m.Digest)
		}
		if slices.Contains(seen, m.Platform.Architecture) {
			return fmt.Errorf("the index lists %s twice", m.Platform.Architecture)
		}
		seen = append(seen, m.Platform.Architecture)
	}
	return nil
}

// loadPlatform returns a nil config when it or the manifest is missing.
func (l *loader) loadPlatform(desc oci.Descriptor) (manifest oci.Manifest, _ *config, _ error) {
	if found, err := l.follow(desc, &manifest); !found {
		return manifest, nil, err
	}
	if manifest.Config.MediaType != mediaTypeConfig {
		return manifest, nil, ErrNotClusterImage
	}
	var cfg config
	if found, err := l.follow(manifest.Config, &cfg); !found {
		return manifest, nil, err
	}
	if cfg.Architecture != desc.Platform.Architecture {
		return manifest, nil, fmt.Errorf("the config is for architecture %.40q", cfg.Architecture)
	}
	for _, v := range []string{cfg.Kubernetes, cfg.EtcdTag, cfg.CoreDNSTag, cfg.PauseTag} {
		if !plainName.MatchString(v) && !cfg.AppsAlone() {
			return manifest, nil, fmt.Errorf("%.80q in the config is not a version", v)
		}
	}
	for name := range cfg.Product.Apps {
		if !plainName.MatchString(name) {
			return manifest, nil, fmt.Errorf("%.80q cannot name an app", name)
		}
	}
	return manifest, &cfg, nil
}

func (l *loader) follow(desc oci.Descriptor, into any) (found bool, _ error) {
	if desc.Size <= 0 || desc.Size > MaxMetadataSize {
		return false, fmt.Errorf("metadata %.80q has %d bytes; the limit is %d", desc.Digest, desc.Size, MaxMetadataSize)
	}
	size, err := l.decode(Digest(desc.Digest), into)
	if err != nil || size == 0 {
		return false, err
	}
	if size != desc.Size {
		return false, fmt.Errorf("metadata %s has %d bytes but is listed with %d", desc.Digest, size, desc.Size)
	}
	return true, nil
}

// decode returns the size of the blob, or zero after noting it as missing.
func (l *loader) decode(d Digest, into any) (int64, error) {
	if err := d.Validate(); err != nil {
		return 0, err
	}
	info, absent := os.Stat(l.store.wholePath(d))
	l.files[l.store.wholePath(d)] = info
	data, err := l.store.ReadMetadata(d)
	if errors.Is(absent, fs.ErrNotExist) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrCorrupt) {
		l.missing = append(l.missing, d)
		return 0, nil
	}
	if err := cmp.Or(absent, err); err != nil {
		return 0, err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return 0, fmt.Errorf("%w: metadata %s: %w", ErrNotClusterImage, d, err)
	}
	return int64(len(data)), nil
}
