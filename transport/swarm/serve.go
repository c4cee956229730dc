package swarm

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	// turns is how many chunks share the host's link. More would each arrive later; with
	// fewer the link would idle between them, or behind a receiver that is busy.
	turns = 3
	// turnLength is when a slow or stalled receiver's turn passes on. Its chunk is still sent.
	turnLength = 2 * time.Second
	// maxReaders bounds the chunks in memory, those of stalled receivers included.
	maxReaders = 32
	// offerTimeout is how long a caller waits before it is sent elsewhere.
	offerTimeout = 2 * time.Second
	// pieceSize fits gRPC's 32 KiB buffers. The next size, which it clears for each message, is 1 MiB.
	pieceSize = 32<<10 - 16
)

// Serve registers the read-only service sealer.swarm.v1.Swarm, which Fetchers
// call. While store returns nil, calls fail with FailedPrecondition.
func Serve(s grpc.ServiceRegistrar, store func() *image.Store) {
	swarmpb.RegisterSwarmServer(s, newServer(store))
}

type server struct {
	swarmpb.UnimplementedSwarmServer
	library        *library
	turns, readers *semaphore.Weighted
}

func newServer(store func() *image.Store) *server {
	return &server{library: newLibrary(store), turns: semaphore.NewWeighted(turns), readers: semaphore.NewWeighted(maxReaders)}
}

// awaitIn calls find again whenever the store changes, until it gives another answer than NotFound, or ctx ends.
func awaitIn(ctx context.Context, store *image.Store, find func() error) error {
	for {
		changed := store.Changed()
		err := find()
		if status.Code(err) != codes.NotFound || !sleep.UntilWoken(ctx, changed) {
			return err
		}
	}
}

func (s *server) GetMetadata(ctx context.Context, req *swarmpb.GetMetadataRequest) (*swarmpb.GetMetadataResponse, error) {
	store, d, err := s.library.open(req.GetDigest())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, offerTimeout)
	defer cancel()
	resp := &swarmpb.GetMetadataResponse{}
	return resp, awaitIn(ctx, store, func() (err error) {
		resp.Data, err = store.ReadMetadata(d)
		return storeStatus(err)
	})
}

var errNothingToOffer = status.Error(codes.NotFound, "the host has none of these chunks, or is busy")

func (s *server) Take(stream swarmpb.Swarm_TakeServer) error {
	ask, err := stream.Recv()
	if err != nil {
		return err
	}
	store, _, err := s.library.open(ask.GetImage())
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(stream.Context(), offerTimeout)
	defer cancel()
	var from *shelf
	err = awaitIn(waiting, store, func() (err error) {
		if from, err = s.library.shelf(ask.GetImage()); err == nil && len(from.offer(ask.GetWanted())) == 0 {
			return errNothingToOffer
		}
		return err
	})
	if err != nil {
		return err
	}
	if s.turns.Acquire(waiting, 1) != nil {
		return errNothingToOffer
	}
	endTurn := sync.OnceFunc(func() { s.turns.Release(1) })
	defer endTurn()
	defer time.AfterFunc(turnLength, endTurn).Stop()

	offer := from.offer(ask.GetWanted())
	if err := stream.Send(&swarmpb.TakeResponse{Offer: offer}); err != nil {
		return err
	}
	choice, err := stream.Recv()
	if err != nil {
		return err
	}
	if !slices.Contains(offer, choice.GetPick()) {
		return status.Errorf(codes.InvalidArgument, "chunk %d was not offered", choice.GetPick())
	}
	return s.send(stream, from, choice.GetPick())
}

// send returns once the caller has the chunk. Until then its pieces may sit in buffers, and the link is not free.
func (s *server) send(stream swarmpb.Swarm_TakeServer, from *shelf, bit uint32) error {
	if err := s.readers.Acquire(stream.Context(), 1); err != nil {
		return status.FromContextError(err).Err()
	}
	defer s.readers.Release(1)
	buffer, giveBack := borrowBuffer()
	defer giveBack()
	data, err := from.take(bit, buffer)
	if err != nil {
		return status.Error(codes.DataLoss, err.Error())
	}
	for piece := range slices.Chunk(data, pieceSize) {
		if err := stream.Send(&swarmpb.TakeResponse{Piece: piece}); err != nil {
			return err
		}
	}
	_, _ = stream.Recv() // however the caller ends, the turn is over
	return nil
}
