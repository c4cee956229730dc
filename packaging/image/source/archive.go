package source

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/packaging/image"
)

// LoadArchive copies the one cluster image in an uncompressed tar of an OCI
// layout. It does not tag the image. Blobs are looked up by digest and verified;
// no entry is ever unpacked under its own name, and links are ignored.
func LoadArchive(ctx context.Context, store *image.Store, path string) (*image.Image, error) {
	img, err := loadArchive(ctx, store, path)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", path, withFormatRemedy(err))
	}
	return img, nil
}

func loadArchive(ctx context.Context, store *image.Store, path string) (*image.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := listArchive(file)
	if err != nil {
		return nil, fmt.Errorf("it is not a complete, uncompressed tar file: %w", err)
	}
	root, err := entries.root()
	if err != nil {
		return nil, err
	}
	return copyImage(ctx, store, entries.readBlob, root, &reporter{})
}

// archive maps the names of a tar's regular files to their bytes.
type archive map[string]*io.SectionReader

func listArchive(file *os.File) (archive, error) {
	entries := archive{}
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		entries[path.Clean(header.Name)] = io.NewSectionReader(file, offset, header.Size)
	}
}

func (a archive) root() (image.Digest, error) {
	entry, ok := a[oci.ImageIndexFile]
	if !ok {
		return "", fmt.Errorf("it has no %s, so it is %w", oci.ImageIndexFile, image.ErrNotClusterImage)
	}
	if entry.Size() > image.MaxMetadataSize {
		return "", fmt.Errorf("%s: %w", oci.ImageIndexFile, tooLargeError(image.MaxMetadataSize))
	}
	var index oci.Index
	if err := json.NewDecoder(entry).Decode(&index); err != nil {
		return "", fmt.Errorf("%s: %w", oci.ImageIndexFile, err)
	}
	var roots []image.Digest
	for _, m := range index.Manifests {
		roots = append(roots, image.Digest(m.Digest))
	}
	slices.Sort(roots)
	if roots = slices.Compact(roots); len(roots) != 1 {
		return "", fmt.Errorf("it holds %d images; make an archive of exactly one", len(roots))
	}
	return roots[0], nil
}

func (a archive) readBlob(_ context.Context, d image.Digest, consume func(io.Reader) error) error {
	entry, ok := a[path.Join(oci.ImageBlobsDir, strings.Replace(string(d), ":", "/", 1))]
	if !ok {
		return fmt.Errorf("it lacks blob %s; make the archive again", d)
	}
	return consume(io.NewSectionReader(entry, 0, entry.Size()))
}
