// Package swarm moves a cluster image between hosts in verified chunks. The
// seed uploads each chunk once, and hosts fetch from one another, serving each
// chunk onward as soon as they hold it.
//
// Authentication is the caller's, and must cover streaming calls too.
package swarm

import (
	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/packaging/image"
)

// Peer is another host. Name identifies it, and appears in logs and errors.
type Peer struct {
	Name string
	Conn grpc.ClientConnInterface
}

// Progress counts the bytes of blobs that store holds, partial blobs included.
func Progress(store *image.Store, blobs []image.Blob) (have, total int64) {
	for _, b := range blobs {
		total += b.Size
		if store.Has(b) {
			have += b.Size
			continue
		}
		for index := range b.Chunks {
			if store.HasChunk(b, index) {
				have += chunk{blob: b, index: index}.size()
			}
		}
	}
	return have, total
}
