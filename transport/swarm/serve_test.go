package swarm

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// askFor begins a Take, and returns the offer. It asks again while the host is busy.
func askFor(t *testing.T, h *host, img *image.Image, chunks ...chunk) (swarmpb.Swarm_TakeClient, []uint32) {
	t.Helper()
	var wanted bitmap
	for _, c := range chunks {
		wanted.add(c)
	}
	for range 2 * maxCalls {
		stream, err := swarmpb.NewSwarmClient(h.Conn).Take(bounded(t))
		check(t, err)
		check(t, stream.Send(&swarmpb.TakeRequest{Image: string(img.Digest), Wanted: wanted}))
		answer, err := stream.Recv()
		if status.Code(err) != codes.NotFound {
			check(t, err)
			return stream, answer.GetOffer()
		}
	}
	t.Fatal("the host makes no offer")
	return nil, nil
}

// The callers here never hang up, as stalled hosts would not.
func TestTheLeastSentChunkIsOfferedFirstAndStalledCallersLoseTheirTurn(t *testing.T) {
	t.Parallel()
	source, img := newSource(t, "source", faults{})
	wanted, picked := newCatalog(img).byUrgency[:2*turns], map[uint32]bool{}
	for range wanted {
		stream, offer := askFor(t, source, img, wanted...)
		check(t, stream.Send(&swarmpb.TakeRequest{Pick: offer[0]}))
		_, err := stream.Recv()
		check(t, err)
		picked[offer[0]] = true
	}
	if len(picked) != len(wanted) {
		t.Errorf("%d callers were first offered only %v", len(wanted), picked)
	}
}

func TestServicesRefuseBadRequests(t *testing.T) {
	source, img := newSource(t, "source", faults{})
	h, ctx := newHost(t, "host", faults{}), bounded(t)
	_, err := h.fetcher(source.Peer).Image(ctx, img.Digest)
	check(t, err)
	first := newCatalog(img).byUrgency[0]
	put := func(change func(*swarmpb.ChunkName)) error {
		name := newCatalog(img).name(first)
		change(name)
		_, err := swarmpb.NewIntakeClient(h.Conn).PutChunk(ctx, &swarmpb.PutChunkRequest{Chunk: name, Data: make([]byte, first.size())})
		return err
	}
	_, unenrolled := newServer(func() *image.Store { return nil }).GetMetadata(ctx, &swarmpb.GetMetadataRequest{Digest: string(img.Digest)})
	stream, _ := askFor(t, source, img, first)
	check(t, stream.Send(&swarmpb.TakeRequest{Pick: 1 << 31}))
	_, notOffered := stream.Recv()
	for _, c := range []struct {
		err  error
		want codes.Code
	}{
		{put(func(*swarmpb.ChunkName) {}), codes.DataLoss},
		{put(func(n *swarmpb.ChunkName) { n.Index = 1 << 31 }), codes.InvalidArgument},
		{put(func(n *swarmpb.ChunkName) { n.Image = "../x" }), codes.InvalidArgument},
		{put(func(n *swarmpb.ChunkName) { n.Image = string(image.DigestOf(nil)) }), codes.NotFound},
		{notOffered, codes.InvalidArgument},
		{unenrolled, codes.FailedPrecondition},
	} {
		if status.Code(c.err) != c.want {
			t.Errorf("error = %v, want %s", c.err, c.want)
		}
	}
	if have, _ := Progress(h.store, img.Blobs()); have != 0 {
		t.Errorf("%d bytes were stored", have)
	}
}
