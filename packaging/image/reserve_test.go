package image

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func TestChunksLeaveTheReserveFree(t *testing.T) {
	store, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	data := []byte("a chunk")
	blob := Blob{Digest: DigestOf(data), Size: int64(len(data)), Chunks: []Digest{DigestOf(data)}}
	free := ReservedBytes + blob.Size - 1
	store.freeBytes = func(string) (int64, error) { return free, nil }

	err = store.WriteChunk(blob, 0, data)
	if err == nil || !strings.Contains(err.Error(), store.dir) || !strings.Contains(err.Error(), "leaves 512 MiB for other programs") {
		t.Fatalf("one byte short gave %v", err)
	}
	if left, err := os.ReadDir(store.path(partialDir)); err != nil || len(left) > 0 {
		t.Fatalf("the refused chunk left %v, %v", left, err)
	}
	free++
	if err := store.WriteChunk(blob, 0, data); err != nil || !store.Has(blob) {
		t.Fatalf("just enough room gave %v", err)
	}
	free = 0
	if err := store.WriteChunk(blob, 0, data); err != nil {
		t.Fatalf("a chunk that is held needs no room, and gave %v", err)
	}
}

func TestABlobStopsAtTheReserve(t *testing.T) {
	store, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	store.freeBytes = func(dir string) (int64, error) {
		files, err := os.ReadDir(dir)
		if err != nil {
			return 0, err
		}
		info, err := files[0].Info()
		if info.Size() > 3*ChunkSize {
			t.Errorf("%d bytes were written", info.Size())
		}
		return ReservedBytes + 3*ChunkSize - info.Size(), err
	}
	data := make([]byte, 8*ChunkSize)
	_, err = store.PutBlob(DigestOf(data), iotest.HalfReader(bytes.NewReader(data)))
	if err == nil || !strings.Contains(err.Error(), "free some space") {
		t.Fatalf("got %v", err)
	}
	if left, err := os.ReadDir(store.path(incomingDir)); err != nil || len(left) > 0 {
		t.Fatalf("the refused blob left %v, %v", left, err)
	}
}

func TestANameIsRemovedOnAFullDisk(t *testing.T) {
	store, err := Open(t.TempDir())
	if err == nil {
		err = store.writeTags([]oci.Descriptor{newTag("a:1", DigestOf(nil), 1), newTag("b:1", DigestOf(nil), 1)})
	}
	if err != nil {
		t.Fatal(err)
	}
	store.replaceFile = func(string, []byte, os.FileMode) error { return syscall.ENOSPC }
	if err := store.Untag("a:1"); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{oci.ImageIndexFile, indexCopyFile} {
		if tags, err := store.readIndex(file); err != nil || len(tags) != 1 || tagName(tags[0]) != "b:1" {
			t.Errorf("%s holds %v, %v", file, tags, err)
		}
	}
}
