package source

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/lists"
)

// The annotations of an archive's index.json. A plain tar of an OCI layout has neither.
const (
	annotationArchive = "io.sealer.cluster.archive"
	archiveVersion    = "1"
	// annotationSince names the image whose layers the archive leaves out.
	annotationSince = "io.sealer.cluster.archive.since"
)

// Archive is an open, uncompressed tar of an OCI layout that holds one cluster image. Blobs are
// looked up by digest and verified; no entry is ever unpacked under its own name, and links are ignored.
type Archive struct {
	Digest image.Digest
	// Names are those under which the image was saved.
	Names []string
	// NamesVerified is false for an archive of the first release or of another tool, which has no checksum of its names.
	NamesVerified bool

	file    *os.File
	entries map[string]*io.SectionReader
	since   string
	// attachments is the value of annotationAttachments.
	attachments string
}

// OpenArchive reads only the list of contents.
func OpenArchive(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &Archive{file: file}
	if a.entries, err = listTar(io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
		err = fmt.Errorf("it is not a complete, uncompressed tar file: %w; copy it again, or decompress it", err)
	} else {
		err = a.readIndex()
	}
	if err != nil {
		return nil, errors.Join(a.explain(err), file.Close())
	}
	return a, nil
}

// Close releases the file.
func (a *Archive) Close() error { return a.file.Close() }

func (a *Archive) explain(err error) error {
	if errors.Is(err, image.ErrCorrupt) {
		err = fmt.Errorf("%w; the archive is damaged, so copy or save it again", err)
	}
	return fmt.Errorf("load %s: %w", a.file.Name(), withFormatRemedy(err))
}

// listTar gives the regular files of a tar by their names.
func listTar(file *io.SectionReader) (map[string]*io.SectionReader, error) {
	entries, _, err := listTarWithLinks(file)
	return entries, err
}

// listTarWithLinks also gives the name in the tar to which each symbolic link leads.
func listTarWithLinks(file *io.SectionReader) (entries map[string]*io.SectionReader, links map[string]string, _ error) {
	entries, links = map[string]*io.SectionReader{}, map[string]string{}
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, links, nil
		} else if err != nil {
			return nil, nil, err
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, nil, err
		}
		name := path.Clean(header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			entries[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink:
			links[name] = path.Join(path.Dir(name), header.Linkname)
		}
	}
}

func (a *Archive) readIndex() error {
	entry := a.entries[oci.ImageIndexFile]
	switch {
	case entry == nil && (len(a.entries) == 0 || a.entries[oci.ImageLayoutFile] != nil):
		return fmt.Errorf("it ends before its %s, so it is not a complete archive; copy it again", oci.ImageIndexFile)
	case entry == nil:
		return fmt.Errorf("it has no %s, so it is %w", oci.ImageIndexFile, image.ErrNotClusterImage)
	}
	data, err := readDocument(entry)
	if err != nil {
		return fmt.Errorf("%s: %w", oci.ImageIndexFile, err)
	}
	index, hasChecksum, damage := image.ParseLayoutIndex(data)
	if version, ours := index.Annotations[annotationArchive]; ours && version != archiveVersion {
		return fmt.Errorf("its format is %.20q and this program reads format %s; use a newer release", version, archiveVersion)
	}
	if damage != nil {
		return damage
	}
	a.NamesVerified = hasChecksum
	var roots []image.Digest
	for _, m := range index.Manifests {
		if m.MediaType == oci.MediaTypeImageManifest {
			return image.ErrNotClusterImage
		}
		roots = append(roots, image.Digest(m.Digest))
		if name, err := image.ParseReference(m.Annotations[oci.AnnotationRefName]); err == nil {
			a.Names = append(a.Names, name)
		}
	}
	roots = sets.List(sets.New(roots...))
	if len(roots) != 1 {
		return fmt.Errorf("it holds %d images; make an archive of exactly one", len(roots))
	}
	a.Digest, a.since = roots[0], index.Annotations[annotationSince]
	a.attachments = index.Annotations[annotationAttachments]
	return a.Digest.Validate()
}

// Load copies the image and its attachments into a store, and does not tag it. It also verifies the blobs that
// the store has already, so an archive that loads on one machine loads on any.
func (a *Archive) Load(ctx context.Context, store *image.Store) (*image.Image, error) {
	img, err := a.load(ctx, store)
	if err != nil {
		return nil, a.explain(err)
	}
	return img, nil
}

func (a *Archive) load(ctx context.Context, store *image.Store) (*image.Image, error) {
	var copied sync.Map
	img, err := copyImage(ctx, store, func(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
		copied.Store(d, true)
		return a.readBlob(ctx, d, consume)
	}, a.Digest, &reporter{})
	if err != nil {
		return nil, err
	}
	for _, d := range digestsOf(img) {
		if _, verified := copied.Load(d); verified || (a.since != "" && a.entries[blobPath(d)] == nil) {
			continue
		}
		err := a.readBlob(ctx, d, func(r io.Reader) error {
			got, err := digest.FromReader(r)
			if err == nil && image.Digest(got) != d {
				err = fmt.Errorf("blob %s reads as %s: %w", d, got, image.ErrCorrupt)
			}
			return err
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	return img, a.loadAttachments(ctx, store)
}

func (a *Archive) readBlob(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	switch entry := a.entries[blobPath(d)]; {
	case entry != nil:
		return consume(contextReader{ctx, fromStart(entry)})
	case a.since != "":
		return fmt.Errorf("it holds only what changed since %.300q, and the store lacks blob %s; load that image first", a.since, d)
	}
	return fmt.Errorf("it lacks blob %s; make the archive again", d)
}

func blobPath(d image.Digest) string {
	return path.Join(oci.ImageBlobsDir, strings.Replace(string(d), ":", "/", 1))
}

// digestsOf lists every blob of an image, each before any that refers to it.
func digestsOf(img *image.Image) []image.Digest {
	layers := lists.Map(img.Blobs(), func(b image.Blob) image.Digest { return b.Digest })
	return append(layers, img.Metadata()...)
}
