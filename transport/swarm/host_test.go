package swarm

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// host is a store behind both services, over real gRPC on loopback.
type host struct {
	Peer
	dir    string
	store  *image.Store
	server *grpc.Server
	// served and received count chunks.
	served, received atomic.Int64
	faults
}

// faults make a host misbehave.
type faults struct {
	// onPiece sees each piece of a chunk before it is sent.
	onPiece func(context.Context, *swarmpb.TakeResponse) error
	// onPut runs before the nth chunk, from 1, is stored.
	onPut func(h *host, n int64) error
}

type pieceStream struct {
	grpc.ServerStream
	h *host
	// sent counts messages; the first is the offer.
	sent int
}

func (s *pieceStream) SendMsg(m any) error {
	s.sent++
	if s.sent == 2 {
		s.h.served.Add(1)
	}
	if s.sent > 1 && s.h.onPiece != nil {
		if err := s.h.onPiece(s.Context(), m.(*swarmpb.TakeResponse)); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(m)
}

func newHost(t *testing.T, name string, f faults) *host {
	t.Helper()
	h := &host{dir: t.TempDir(), faults: f}
	var err error
	h.store, err = image.Open(h.dir)
	check(t, err)
	h.server = grpc.NewServer(
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if _, put := req.(*swarmpb.PutChunkRequest); put {
				if n := h.received.Add(1); h.onPut != nil {
					if err := h.onPut(h, n); err != nil {
						return nil, err
					}
				}
			}
			return next(ctx, req)
		}),
		grpc.StreamInterceptor(func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return next(srv, &pieceStream{ServerStream: s, h: h})
		}),
	)
	Serve(h.server, func() *image.Store { return h.store })
	Receive(h.server, func() *image.Store { return h.store }, func(int) {})
	l := listen(t)
	go func() { _ = h.server.Serve(l) }()
	t.Cleanup(h.server.GracefulStop)
	h.Peer = connect(t, name, l)
	return h
}

// newSource returns a host that holds the whole test image.
func newSource(t *testing.T, name string, f faults) (*host, *image.Image) {
	h := newHost(t, name, f)
	return h, imagetest.New(t, h.store, 1)
}

// silentPeer takes connections and never says a word.
func silentPeer(t *testing.T, name string) Peer { return connect(t, name, listen(t)) }

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func connect(t *testing.T, name string, l net.Listener) Peer {
	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return Peer{Name: name, Conn: conn}
}

func (h *host) fetcher(peers ...Peer) *Fetcher {
	return NewFetcher(h.store, func() []Peer { return peers }, quiet)
}

func (h *host) peersAmong(hosts []*host) (peers []Peer) {
	for _, other := range hosts {
		if other != h {
			peers = append(peers, other.Peer)
		}
	}
	return peers
}

func fetchAll(ctx context.Context, f *Fetcher, d image.Digest) error {
	img, err := f.Image(ctx, d)
	if err != nil {
		return err
	}
	return f.Fetch(ctx, img, img.Blobs())
}

// trade has each host fetch from the others, as agents do, until the test ends.
func trade(t *testing.T, d image.Digest, hosts ...*host) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, h := range hosts {
		running.Go(func() {
			if err := fetchAll(t.Context(), h.fetcher(h.peersAmong(hosts)...), d); err != nil && t.Context().Err() == nil {
				t.Errorf("%s: %v", h.Name, err)
			}
		})
	}
}

func (h *host) assertHolds(t *testing.T, blobs []image.Blob) {
	t.Helper()
	for _, b := range blobs {
		if _, err := h.store.VerifyBlob(b.Digest); err != nil {
			t.Fatalf("%s: %v", h.Name, err)
		}
	}
}

var quiet = slog.New(slog.DiscardHandler)

func copyChunks(t *testing.T, to, from *host, chunks []chunk) {
	t.Helper()
	for _, c := range chunks {
		data, err := from.store.ReadChunkInto(new(image.ChunkBuffer), *c.blob, c.index)
		check(t, err)
		check(t, to.store.WriteChunk(*c.blob, c.index, data))
	}
}

// bounded turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
