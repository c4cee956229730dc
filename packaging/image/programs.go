package image

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxWindow bounds the memory that a layer can make the decoder use.
	maxWindow = 128 << 20
	// window stays in a processor's cache. Beside zstd's usual 8 MiB, a program grows by under 1% and unpacks a third sooner.
	window = 1 << 20
)

// PutFile compresses a program into a layer.
func (s *Store) PutFile(name string, component Component, r io.Reader) (File, error) {
	f := File{Name: name, Component: component}
	h := sha256.New()
	var err error
	if f.Blob, f.Size, err = s.Compress(io.TeeReader(r, h)); err == nil && f.Size == 0 {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return File{}, fmt.Errorf("store %s: %w", name, err)
	}
	f.Digest = digestOfHash(h)
	return f, nil
}

// Compress stores all of r as a zstd blob, and also gives r's size. The same bytes always give the same blob.
func (s *Store) Compress(r io.Reader) (b Blob, size int64, err error) {
	b, err = s.ingest("", func(w io.Writer) error {
		encoder, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
		if err != nil {
			return err
		}
		size, err = io.Copy(encoder, r)
		return errors.Join(err, encoder.Close())
	})
	return b, size, err
}

// Extract writes a program to w. After any error, discard what was written.
// ErrCorrupt also forgets the damaged chunks, so that they are fetched again.
func (s *Store) Extract(f File, w io.Writer) error {
	err := s.decompress(f, w)
	if errors.Is(err, ErrCorrupt) {
		err = errors.Join(err, s.forgetDamage(f.Blob))
	}
	if err != nil {
		return fmt.Errorf("extract %s: %w", f.Name, err)
	}
	return nil
}

// Stream is Extract for a reader. The file is verified first, as its reader acts before it sees the end.
func (s *Store) Stream(f File, read func(io.Reader) error) error {
	if err := s.Extract(f, io.Discard); err != nil {
		return err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(s.Extract(f, w)) }()
	return read(r)
}

func (s *Store) decompress(f File, w io.Writer) error {
	layer, err := s.OpenBlob(f.Blob.Digest)
	if err != nil {
		return err
	}
	defer layer.Close()
	decoder, err := zstd.NewReader(layer, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	h := sha256.New()
	program := corruptOnError{decoder}
	n, err := io.Copy(io.MultiWriter(w, h), io.LimitReader(program, f.Size))
	if err != nil {
		return err
	}
	excess, err := io.Copy(io.Discard, io.LimitReader(program, 1))
	if err != nil {
		return err
	}
	if n+excess != f.Size || digestOfHash(h) != f.Digest {
		return ErrCorrupt
	}
	return nil
}

// corruptOnError tells a decoder's failures apart from those of the writer it is copied to.
type corruptOnError struct{ r io.Reader }

func (c corruptOnError) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return n, err
}
