package image

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// ChunkSize is the unit in which blobs are verified and exchanged. A host passes a chunk
// on only once it has all of it, so each hop between hosts adds the time of one.
const ChunkSize = 512 << 10

// MaxMetadataSize bounds an index, a manifest or a config, so that each fits one message.
const MaxMetadataSize = 3 << 20

const digestPrefix = "sha256:"

var digestSyntax = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Digest names content: "sha256:" and 64 lower-case hex digits.
type Digest string

// DigestOf returns the digest of data.
func DigestOf(data []byte) Digest { return Digest(digest.FromBytes(data)) }

// Validate checks the syntax. A valid digest is safe to use in a path.
func (d Digest) Validate() error {
	if !digestSyntax.MatchString(string(d)) {
		return fmt.Errorf("%.80q is not a sha256 digest", string(d))
	}
	return nil
}

func (d Digest) hex() string { return strings.TrimPrefix(string(d), digestPrefix) }

func digestOfHash(h hash.Hash) Digest { return Digest(digest.NewDigest(digest.SHA256, h)) }

// Blob is one layer of a cluster image, with the digest of each of its chunks.
type Blob struct {
	Digest Digest
	Size   int64
	Chunks []Digest
}

// Equal reports whether both describe the same bytes and the same chunks.
func (b Blob) Equal(other Blob) bool {
	return b.Digest == other.Digest && b.Size == other.Size && slices.Equal(b.Chunks, other.Chunks)
}

// checkShape is the part of validation that is cheap enough for every chunk operation.
func (b Blob) checkShape() error {
	if err := b.Digest.Validate(); err != nil {
		return err
	}
	if b.Size <= 0 || int64(len(b.Chunks)) != (b.Size-1)/ChunkSize+1 {
		return fmt.Errorf("blob %s lists %d chunks for %d bytes", b.Digest, len(b.Chunks), b.Size)
	}
	return nil
}

func (b Blob) checkIndex(index int) error {
	if err := b.checkShape(); err != nil {
		return err
	}
	if index < 0 || index >= len(b.Chunks) {
		return fmt.Errorf("blob %s has no chunk %d", b.Digest, index)
	}
	return nil
}

func (b Blob) span(index int) (offset, length int64) {
	offset = int64(index) * ChunkSize
	return offset, min(ChunkSize, b.Size-offset)
}

// blobHasher describes the bytes written to it as a Blob.
type blobHasher struct {
	whole, chunk hash.Hash
	size         int64
	chunks       []Digest
}

func newBlobHasher() *blobHasher { return &blobHasher{whole: sha256.New(), chunk: sha256.New()} }

func (h *blobHasher) Write(p []byte) (int, error) {
	h.whole.Write(p)
	for rest := p; len(rest) > 0; {
		n := min(len(rest), int(ChunkSize-h.size%ChunkSize))
		h.chunk.Write(rest[:n])
		h.size += int64(n)
		rest = rest[n:]
		if h.size%ChunkSize == 0 {
			h.chunks = append(h.chunks, digestOfHash(h.chunk))
			h.chunk.Reset()
		}
	}
	return len(p), nil
}

func (h *blobHasher) blob() Blob {
	chunks := slices.Clone(h.chunks)
	if h.size%ChunkSize != 0 {
		chunks = append(chunks, digestOfHash(h.chunk))
	}
	return Blob{Digest: digestOfHash(h.whole), Size: h.size, Chunks: chunks}
}
