package image_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// describe splits data into chunks, and describes it without the store's help.
func describe(data []byte) (image.Blob, [][]byte) {
	b := image.Blob{Digest: image.DigestOf(data), Size: int64(len(data))}
	chunks := slices.Collect(slices.Chunk(data, image.ChunkSize))
	for _, chunk := range chunks {
		b.Chunks = append(b.Chunks, image.DigestOf(chunk))
	}
	return b, chunks
}

func threeChunks() (image.Blob, [][]byte) { return describe(randomBytes(2*image.ChunkSize + 100)) }

// wantHeld takes one answer for each chunk of b.
func wantHeld(t *testing.T, store *image.Store, b image.Blob, want ...bool) {
	t.Helper()
	for i := range b.Chunks {
		if got := store.HeldChunks(b)[i]; got != want[i] {
			t.Fatalf("chunk %d is held: %t, want %v", i, got, want)
		}
	}
	if got := store.Has(b); got == slices.Contains(want, false) {
		t.Fatalf("Has = %t with chunks %v", got, want)
	}
}

func TestPutBlobDescribesChunks(t *testing.T) {
	store := open(t, t.TempDir())
	for _, size := range []int{1, image.ChunkSize - 1, image.ChunkSize, image.ChunkSize + 1} {
		data := randomBytes(size)
		want, _ := describe(data)
		_, err := store.PutBlob(want.Digest, bytes.NewReader(data[1:]))
		wantIs(t, err, image.ErrCorrupt)
		got, err := store.PutBlob(want.Digest, bytes.NewReader(data))
		check(t, err)
		if !got.Equal(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestPartialBlobIsServedAndSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	b, chunks := threeChunks()
	store := open(t, dir)
	check(t, store.WriteChunk(b, 2, chunks[2]))
	check(t, store.WriteChunk(b, 0, chunks[0]))
	wantIs(t, store.WriteChunk(b, 1, chunks[0]), image.ErrCorrupt)

	store = open(t, dir)
	wantHeld(t, store, b, true, false, true)
	got, err := store.ReadChunkInto(new(image.ChunkBuffer), b, 2)
	check(t, err)
	if !bytes.Equal(got, chunks[2]) {
		t.Fatal("read other bytes than were written")
	}
	_, err = store.ReadChunkInto(new(image.ChunkBuffer), b, 1)
	wantIs(t, err, image.ErrNotFound)
	_, err = store.OpenBlob(b.Digest)
	wantIs(t, err, image.ErrNotFound)

	check(t, store.WriteChunk(b, 1, chunks[1]))
	_, err = open(t, dir).VerifyBlob(b.Digest)
	check(t, err)
}

func TestAWholeBlobLeftAmongThePartialOnesIsAdopted(t *testing.T) {
	dir := t.TempDir()
	b, chunks := threeChunks()
	store := open(t, dir)
	check(t, os.WriteFile(pathOf(dir, "partial", b.Digest), slices.Concat(chunks...), 0o600))
	wantHeld(t, store, b, true, true, true)
	_, err := store.VerifyBlob(b.Digest)
	check(t, err)
}

func TestDamageCostsOnlyTheDamagedChunk(t *testing.T) {
	dir := t.TempDir()
	b, chunks := threeChunks()
	store := open(t, dir)
	write := func(indexes ...int) {
		for _, i := range indexes {
			check(t, store.WriteChunk(b, i, chunks[i]))
		}
	}
	whole := pathOf(dir, "blobs/sha256", b.Digest)

	write(0, 1)
	flipByte(t, pathOf(dir, "partial", b.Digest), 7)
	wantIs(t, store.WriteChunk(b, 2, chunks[2]), image.ErrCorrupt)
	wantHeld(t, store, b, false, true, true)
	write(0)

	flipByte(t, whole, image.ChunkSize)
	_, err := store.ReadChunkInto(new(image.ChunkBuffer), b, 1)
	wantIs(t, err, image.ErrCorrupt)
	wantHeld(t, store, b, true, false, true)
	write(1)

	check(t, os.Truncate(whole, b.Size-1))
	wantHeld(t, store, b, true, true, false)
	write(2)

	check(t, os.Truncate(whole, b.Size+1))
	wantHeld(t, store, b, true, true, true)
	_, err = store.VerifyBlob(b.Digest)
	check(t, err)
}

func TestWrongDescriptionHarmsNoBlob(t *testing.T) {
	store := open(t, t.TempDir())
	b, chunks := threeChunks()
	wrong := image.Blob{Digest: b.Digest, Size: 100, Chunks: b.Chunks[2:]}
	wantIs(t, store.WriteChunk(wrong, 0, chunks[2]), image.ErrCorrupt)
	wantHeld(t, store, b, false, false, false)

	_, err := store.PutBlob(b.Digest, bytes.NewReader(slices.Concat(chunks...)))
	check(t, err)
	_, err = store.ReadChunkInto(new(image.ChunkBuffer), wrong, 0)
	wantIs(t, err, image.ErrCorrupt)
	wantHeld(t, store, b, true, true, true)
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	store := open(t, t.TempDir())
	b, chunks := threeChunks()
	for _, index := range []int{-1, 3} {
		if _, err := store.ReadChunkInto(new(image.ChunkBuffer), b, index); err == nil || store.WriteChunk(b, index, chunks[0]) == nil {
			t.Errorf("chunk %d was accepted", index)
		}
	}
	b.Digest = "sha256:../../index.json"
	if _, err := store.OpenBlob(b.Digest); err == nil || store.WriteChunk(b, 0, chunks[0]) == nil {
		t.Error("a path was accepted as a digest")
	}
}

func TestConcurrentWritersAndReaders(t *testing.T) {
	store := open(t, t.TempDir())
	b, chunks := threeChunks()
	var wg sync.WaitGroup
	for n := range 12 {
		wg.Go(func() {
			i := n % len(chunks)
			err := store.WriteChunk(b, i, chunks[i])
			got, readErr := store.ReadChunkInto(new(image.ChunkBuffer), b, i)
			if err := errors.Join(err, readErr); err != nil || !bytes.Equal(got, chunks[i]) {
				t.Errorf("chunk %d did not read back: %v", i, err)
			}
		})
	}
	wg.Wait()
	_, err := store.VerifyBlob(b.Digest)
	check(t, err)
}

func TestExtract(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	program := randomBytes(image.ChunkSize + 5000)
	f, err := store.PutFile("kubelet", image.Kubernetes, bytes.NewReader(program))
	check(t, err)
	var out bytes.Buffer
	check(t, store.Extract(f, &out))
	if !bytes.Equal(out.Bytes(), program) {
		t.Fatal("extracted other bytes than were stored")
	}

	reader, closed := io.Pipe()
	check(t, reader.Close())
	if err := store.Extract(f, closed); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, image.ErrCorrupt) {
		t.Fatalf("a failing writer gave %v", err)
	}

	understated := f
	understated.Size = 10
	out.Reset()
	wantIs(t, store.Extract(understated, &out), image.ErrCorrupt)
	if out.Len() > 10 {
		t.Fatalf("wrote %d bytes of a program declared as 10", out.Len())
	}
	wantHeld(t, store, f.Blob, true, true)

	flipByte(t, pathOf(dir, "blobs/sha256", f.Blob.Digest), image.ChunkSize+100)
	wantIs(t, store.Extract(f, io.Discard), image.ErrCorrupt)
	wantHeld(t, store, f.Blob, true, false)
	wantIs(t, store.Extract(f, io.Discard), image.ErrNotFound)
}
