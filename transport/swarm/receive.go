package swarm

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// Receive registers sealer.swarm.v1.Intake, which is all that Upload calls. It
// writes to the store, so it belongs on the operator's socket alone. While store
// returns nil, calls fail with FailedPrecondition. received is told of each chunk that is kept.
func Receive(s grpc.ServiceRegistrar, store func() *image.Store, received func(bytes int)) {
	swarmpb.RegisterIntakeServer(s, &intake{library: newLibrary(store), received: received})
}

type intake struct {
	swarmpb.UnimplementedIntakeServer
	library  *library
	received func(bytes int)
}

// GetHoldings counts afresh: an old answer would have a chunk sent twice.
func (s *intake) GetHoldings(_ context.Context, req *swarmpb.GetHoldingsRequest) (*swarmpb.GetHoldingsResponse, error) {
	shelf, err := s.library.shelf(req.GetImage())
	if err != nil {
		return nil, err
	}
	return &swarmpb.GetHoldingsResponse{Chunks: shelf.holdings(shelf.store)}, nil
}

func (s *intake) PutMetadata(_ context.Context, req *swarmpb.PutMetadataRequest) (*swarmpb.PutMetadataResponse, error) {
	store, img, err := s.library.open(req.GetImage())
	if err != nil {
		return nil, err
	}
	missing, err := store.MissingMetadata(img)
	if d := image.DigestOf(req.GetData()); err == nil && slices.Contains(missing, d) {
		if err = store.PutMetadata(d, req.GetData()); err == nil {
			missing, err = store.MissingMetadata(img)
		}
	}
	if err != nil {
		return nil, storeStatus(err)
	}
	resp := &swarmpb.PutMetadataResponse{}
	for _, d := range missing {
		resp.Missing = append(resp.Missing, string(d))
	}
	return resp, nil
}

func (s *intake) PutChunk(_ context.Context, req *swarmpb.PutChunkRequest) (*swarmpb.PutChunkResponse, error) {
	store, c, err := s.library.chunk(req.GetChunk())
	if err != nil {
		return nil, err
	}
	if err := store.WriteChunk(*c.blob, c.index, req.GetData()); err != nil {
		return nil, storeStatus(err)
	}
	s.received(len(req.GetData()))
	return &swarmpb.PutChunkResponse{}, nil
}
