package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sealer-seed/sealer/packaging/image"
)

var gzipMagic, zstdMagic = []byte{0x1f, 0x8b}, []byte{0x28, 0xb5, 0x2f, 0xfd}

// savedFiles are those of an archive or a layout. For one that is missing, open fails with fs.ErrNotExist.
type savedFiles struct {
	open  func(name string) (io.ReadCloser, error)
	close func() error
}

func (f savedFiles) has(name string) bool {
	file, err := f.open(name)
	return err == nil && file.Close() == nil
}

func (f savedFiles) document(name string) ([]byte, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readDocument(file)
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", name, err)
	}
	return data, nil
}

func (f savedFiles) readBlob(ctx context.Context, d image.Digest, consume func(io.Reader) error) error {
	if err := d.Validate(); err != nil {
		return err
	}
	file, err := f.open(blobPath(d))
	if err != nil {
		return err
	}
	defer file.Close()
	return consume(contextReader{ctx, file})
}

func (b *builder) openLocal(ctx context.Context, l LocalImage) (savedFiles, error) {
	if l.transport == dockerDaemon {
		if b.saveFromEngine == nil {
			return savedFiles{}, errors.New("only `sealer-seed build` can ask the engine")
		}
		return b.spoolTar(func(w io.Writer) error { return b.saveFromEngine(ctx, l.selector, w) })
	}
	info, err := os.Stat(l.Path)
	switch {
	case err != nil:
		return savedFiles{}, err
	case l.transport == ociLayout && !info.IsDir():
		return savedFiles{}, errors.New("it is not a directory; for a tar file, write oci-archive:PATH")
	case l.transport == ociLayout:
		return openLayout(l.Path)
	case info.IsDir():
		return savedFiles{}, errors.New("it is a directory; for an OCI layout, write oci:PATH")
	}
	file, err := os.Open(l.Path)
	if err != nil {
		return savedFiles{}, err
	}
	content := bufio.NewReader(contextReader{ctx, file})
	if info.Mode().IsRegular() && !startsWith(content, gzipMagic) && !startsWith(content, zstdMagic) {
		return openTar(file, file.Close)
	}
	defer file.Close()
	return b.spoolTar(func(w io.Writer) error {
		return uncompress(content, func(archive io.Reader) error {
			_, err := io.Copy(w, archive)
			return err
		})
	})
}

func openLayout(dir string) (savedFiles, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return savedFiles{}, err
	}
	return savedFiles{open: func(name string) (io.ReadCloser, error) { return root.Open(name) }, close: root.Close}, nil
}

// spoolTar keeps a stream in a temporary file, since a tar's list of images may come after their layers.
func (b *builder) spoolTar(write func(io.Writer) error) (savedFiles, error) {
	file, err := b.store.TempFile()
	if err != nil {
		return savedFiles{}, err
	}
	if err := write(file.Writer()); err != nil {
		return savedFiles{}, errors.Join(err, file.Close())
	}
	return openTar(file, file.Close)
}

func openTar(file io.ReaderAt, closeFile func() error) (savedFiles, error) {
	entries, links, err := listTarWithLinks(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		err = fmt.Errorf("it is not a complete tar file, plain or compressed with gzip or zstd: %w", err)
		return savedFiles{}, errors.Join(err, closeFile())
	}
	open := func(name string) (io.ReadCloser, error) {
		entry := entries[path.Clean(name)]
		// Docker before 25 writes a layer that it has written already as a link.
		if entry == nil {
			entry = entries[links[path.Clean(name)]]
		}
		if entry == nil {
			return nil, fmt.Errorf("%.200s: %w", name, fs.ErrNotExist)
		}
		return io.NopCloser(io.NewSectionReader(entry, 0, entry.Size())), nil
	}
	return savedFiles{open: open, close: closeFile}, nil
}

// uncompress hands consume a tar that may be compressed with gzip or zstd.
func uncompress(r *bufio.Reader, consume func(io.Reader) error) error {
	switch {
	case startsWith(r, gzipMagic):
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return err
		}
		return consume(unzipped)
	case startsWith(r, zstdMagic):
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer decoder.Close()
		return consume(decoder)
	}
	return consume(r)
}

func startsWith(r *bufio.Reader, magic []byte) bool {
	start, _ := r.Peek(len(magic)) // the next read fails too
	return bytes.Equal(start, magic)
}
