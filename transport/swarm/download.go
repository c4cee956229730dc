package swarm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// chunkTimeout ends a download that only trickles. It also frees the serving
// peer's reader when this host vanishes.
const chunkTimeout = 3 * time.Minute

// download copies a claimed chunk into the store.
func (f *Fetcher) download(ctx context.Context, from Peer, cat *catalog, c chunk) error {
	if f.store.HasChunk(c.blob, c.index) {
		return nil
	}
	data, err := f.receive(ctx, from, cat.name(c), c.size())
	if err != nil {
		return err
	}
	switch err := f.store.WriteChunk(c.blob, c.index, data); {
	case err == nil:
		return nil
	case image.DigestOf(data) != c.blob.Chunks[c.index]:
		return image.ErrCorrupt
	default:
		return localError{fmt.Errorf("this host's image store: %w", err)}
	}
}

func (f *Fetcher) receive(ctx context.Context, from Peer, name *swarmpb.ChunkName, size int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	watchdog := time.AfterFunc(f.stall, cancel)
	defer watchdog.Stop()
	data := make([]byte, 0, size)
	stream, err := swarmpb.NewSwarmClient(from.Conn).GetChunk(ctx, &swarmpb.GetChunkRequest{Chunk: name})
	for err == nil {
		var resp *swarmpb.GetChunkResponse
		resp, err = stream.Recv()
		if piece := resp.GetPiece(); len(piece) > cap(data)-len(data) {
			return nil, fmt.Errorf("more than %d bytes arrived: %w", size, image.ErrCorrupt)
		} else if len(piece) > 0 {
			data = append(data, piece...)
			watchdog.Reset(f.stall)
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return data, nil
	case !watchdog.Stop():
		return nil, fmt.Errorf("nothing arrived for %s", f.stall)
	}
	return nil, err
}
