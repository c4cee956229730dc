package image

import "testing"

func TestABlobAnswersWhileItIsSealed(t *testing.T) {
	store, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	data := []byte("the last chunk")
	blob := Blob{Digest: DigestOf(data), Size: int64(len(data)), Chunks: []Digest{DigestOf(data)}}
	sealed := false
	store.seal = func(path string, size int64) (Digest, error) {
		state := store.stateOf(blob.Digest)
		if !state.TryLock() {
			t.Fatal("every question about the blob has to wait for its seal")
		}
		state.Unlock()
		sealed = true
		if store.HeldChunks(blob)[0] {
			t.Error("the last chunk counts before the blob is whole")
		}
		return seal(path, size)
	}
	if err := store.WriteChunk(blob, 0, data); err != nil || !sealed || !store.Has(blob) {
		t.Fatalf("sealed: %t, %v", sealed, err)
	}
}
