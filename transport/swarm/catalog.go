package swarm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// chunk is one chunk of an image, and its place in that image's bitmaps.
type chunk struct {
	blob       *image.Blob
	index, bit int
}

func (c chunk) size() int64 { return min(image.ChunkSize, c.blob.Size-int64(c.index)*image.ChunkSize) }

func (c chunk) String() string { return fmt.Sprintf("chunk %d of blob %s", c.index, c.blob.Digest) }

// bitmap says which chunks a host holds. Bits past its end are clear, so a
// peer's answer needs no checking.
type bitmap []byte

func (m bitmap) has(c chunk) bool { return m.hasBit(c.bit) }

func (m bitmap) hasBit(bit int) bool { return bit/8 < len(m) && m[bit/8]&(1<<(bit%8)) != 0 }

func (m *bitmap) add(c chunk) {
	*m = append(*m, make([]byte, max(0, c.bit/8+1-len(*m)))...)
	(*m)[c.bit/8] |= 1 << (c.bit % 8)
}

// catalog numbers an image's chunks. It orders blobs by digest, so that releases
// which disagree about urgency still agree about bitmaps.
type catalog struct {
	image  image.Digest
	byBlob map[image.Digest][]chunk
	byBit  []chunk
	// byUrgency has the chunks in the order of the image's blobs.
	byUrgency []chunk
}

func newCatalog(img *image.Image) *catalog {
	blobs := img.Blobs()
	slices.SortFunc(blobs, func(a, b image.Blob) int { return cmp.Compare(a.Digest, b.Digest) })
	c := &catalog{image: img.Digest, byBlob: map[image.Digest][]chunk{}}
	for _, b := range blobs {
		for index := range b.Chunks {
			next := chunk{blob: &b, index: index, bit: len(c.byBit)}
			c.byBit = append(c.byBit, next)
			c.byBlob[b.Digest] = append(c.byBlob[b.Digest], next)
		}
	}
	for _, b := range img.Blobs() {
		c.byUrgency = append(c.byUrgency, c.byBlob[b.Digest]...)
	}
	return c
}

func (c *catalog) holdings(store *image.Store) bitmap {
	var held bitmap
	for _, chunks := range c.byBlob {
		for index, has := range store.HeldChunks(*chunks[0].blob) {
			if has {
				held.add(chunks[index])
			}
		}
	}
	return held
}

func (c *catalog) name(ch chunk) *swarmpb.ChunkName {
	return &swarmpb.ChunkName{Image: string(c.image), Blob: string(ch.blob.Digest), Index: uint32(ch.index)}
}
