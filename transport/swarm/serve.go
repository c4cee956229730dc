package swarm

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	// maxReaders bounds the chunks being sent, and so the memory that they take.
	maxReaders = 16
	// readerWait is how long a request queues before it is sent elsewhere.
	readerWait  = time.Second
	pieceSize   = 128 << 10
	holdingsAge = 50 * time.Millisecond
)

// Serve registers the read-only service sealer.swarm.v1.Swarm, which Fetchers
// call. While store returns nil, calls fail with FailedPrecondition.
func Serve(s grpc.ServiceRegistrar, store func() *image.Store) {
	swarmpb.RegisterSwarmServer(s, newServer(store))
}

type server struct {
	swarmpb.UnimplementedSwarmServer
	library *library
	readers chan struct{}
}

func newServer(store func() *image.Store) *server {
	return &server{library: newLibrary(store), readers: make(chan struct{}, maxReaders)}
}

func (s *server) GetMetadata(_ context.Context, req *swarmpb.GetMetadataRequest) (*swarmpb.GetMetadataResponse, error) {
	store, d, err := s.library.open(req.GetDigest())
	if err != nil {
		return nil, err
	}
	data, err := store.ReadMetadata(d)
	if err != nil {
		return nil, storeStatus(err)
	}
	return &swarmpb.GetMetadataResponse{Data: data}, nil
}

func (s *server) GetHoldings(_ context.Context, req *swarmpb.GetHoldingsRequest) (*swarmpb.GetHoldingsResponse, error) {
	return s.library.holdings(req.GetImage(), holdingsAge)
}

func (s *server) GetChunk(req *swarmpb.GetChunkRequest, stream swarmpb.Swarm_GetChunkServer) error {
	store, c, err := s.library.chunk(req.GetChunk())
	if err != nil {
		return err
	}
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-time.After(readerWait):
		return status.Error(codes.ResourceExhausted, "the host is busy serving other chunks")
	case <-stream.Context().Done():
		return status.FromContextError(stream.Context().Err()).Err()
	}
	data, err := store.ReadChunk(c.blob, c.index)
	if err != nil {
		return storeStatus(err)
	}
	for piece := range slices.Chunk(data, pieceSize) {
		if err := stream.Send(&swarmpb.GetChunkResponse{Piece: piece}); err != nil {
			return err
		}
	}
	return nil
}
