// Package swarm moves a cluster image between hosts in verified chunks. The
// seed uploads each chunk once, and hosts fetch from one another, serving each
// chunk onward as soon as they hold it.
//
// A host asks several peers at once for any chunk that it lacks. A peer sends only a few
// at a time, and first those that it has sent least. So no link idles or is oversubscribed,
// and a chunk that has just entered the cluster is the first to spread.
//
// Authentication is the caller's, and must cover streaming calls too.
package swarm

import (
	"sync"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Peer is another host. Name identifies it, and appears in logs and errors.
type Peer struct {
	Name string
	Conn grpc.ClientConnInterface
	// Source marks a host that gets every chunk. A cluster has few, so among many
	// peers they are asked only when no other delivers.
	Source bool
}

// buffers spares the collector, which a handful of chunks would otherwise start, as the rest of the heap is so small.
var buffers = sync.Pool{New: func() any { return new(image.ChunkBuffer) }}

func borrowBuffer() (buffer *image.ChunkBuffer, giveBack func()) {
	buffer, _ = buffers.Get().(*image.ChunkBuffer)
	return buffer, func() { buffers.Put(buffer) }
}

// Progress counts the bytes of blobs that store holds, partial blobs included.
func Progress(store *image.Store, blobs []image.Blob) (have, total int64) {
	for _, b := range blobs {
		total += b.Size
		for index, held := range store.HeldChunks(b) {
			if held {
				have += chunk{blob: &b, index: index}.size()
			}
		}
	}
	return have, total
}
