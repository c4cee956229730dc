package swarm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	pollInterval = 200 * time.Millisecond
	pollTimeout  = 15 * time.Second
	// lostAfter is how long a master may fail before its chunks are sent again.
	lostAfter = 3 * time.Second
	// maxRefusals is how many chunks in a row a master that answers may fail to take.
	maxRefusals = 3
)

// master is what an upload knows of one master. But for name and client, it
// belongs to Upload's goroutine.
type master struct {
	name   string
	client swarmpb.IntakeClient

	// receiving counts the chunks that are on their way to it, and given all that were.
	receiving, given int

	held bitmap
	// acked holds the chunks that it took since its latest report was asked for.
	acked []ack
	// answered says that held has been reported at least once.
	answered bool
	// lost masters count for nothing, until they answer again.
	lost bool
	// failing is when the current trouble began. It pauses sending.
	failing  time.Time
	refusals int
	cause    error
}

type ack struct {
	chunk chunk
	at    time.Time
}

type report struct {
	from  *master
	asked time.Time
	held  bitmap
	err   error
}

// watch reports m's holdings until ctx ends, sending the metadata when it lacks that.
func (m *master) watch(ctx context.Context, store *image.Store, img image.Digest, reports chan<- report) {
	for {
		r := report{from: m, asked: time.Now()}
		r.held, r.err = m.holdings(ctx, store, img)
		select {
		case reports <- r:
		case <-ctx.Done():
			return
		}
		if !sleep.For(ctx, pollInterval) {
			return
		}
	}
}

func (m *master) holdings(ctx context.Context, store *image.Store, img image.Digest) (bitmap, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	req := &swarmpb.GetHoldingsRequest{Image: string(img)}
	resp, err := m.client.GetHoldings(ctx, req)
	if status.Code(err) == codes.NotFound {
		if err = m.sendMetadata(ctx, store, img); err == nil {
			resp, err = m.client.GetHoldings(ctx, req)
		}
	}
	return resp.GetChunks(), err
}

func (m *master) sendMetadata(ctx context.Context, store *image.Store, img image.Digest) error {
	var data []byte
	for {
		resp, err := m.client.PutMetadata(ctx, &swarmpb.PutMetadataRequest{Image: string(img), Data: data})
		if err != nil || len(resp.GetMissing()) == 0 {
			return err
		}
		if data, err = store.ReadMetadata(image.Digest(resp.GetMissing()[0])); err != nil {
			return fmt.Errorf("read the metadata that it lacks from the local store: %w", err)
		}
	}
}

func (m *master) noteReport(r report) {
	if r.err != nil {
		m.cause = r.err
		if m.failing.IsZero() {
			m.failing = r.asked
		}
		m.lost = time.Since(m.failing) >= lostAfter
		return
	}
	m.held, m.answered, m.lost = r.held, true, false
	m.acked = slices.DeleteFunc(m.acked, func(a ack) bool { return a.at.Before(r.asked) })
	for _, a := range m.acked {
		m.held.add(a.chunk)
	}
	// Only a later report settles whether a chunk that seemed to fail arrived.
	if r.asked.After(m.failing) {
		m.failing = time.Time{}
	}
}

func (m *master) noteSent(c chunk, err error) {
	if err == nil {
		m.held.add(c)
		m.acked = append(m.acked, ack{chunk: c, at: time.Now()})
		m.refusals = 0
	} else if m.failing.IsZero() {
		m.failing, m.cause = time.Now(), err
		m.refusals++
	}
}

// hopeless says that m is not expected to complete the image.
func (m *master) hopeless() bool { return m.lost || m.refusals >= maxRefusals }

func (m *master) holdsAll(chunks []chunk) bool {
	return !m.lost && lists.All(chunks, m.held.has)
}
