package image

import (
	"os"
	"strings"
	"testing"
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
	if err == nil || !strings.Contains(err.Error(), store.dir) || !strings.Contains(err.Error(), "leaves 512 MiB for etcd and raft") {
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
