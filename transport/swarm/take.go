package swarm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

// chunkTimeout ends a download that only trickles. It also frees the serving
// peer's reader when this host vanishes.
const chunkTimeout = 2 * time.Minute

// errOutrun means that all that a peer offered has come, or is coming, from others.
var errOutrun = errors.New("the offer came too late")

// take copies one of the wanted chunks from a peer into the store.
func (f *Fetcher) take(ctx context.Context, from Peer, chunks *catalog, wanted bitmap) error {
	ctx, hangUp := context.WithTimeout(ctx, chunkTimeout)
	defer hangUp()
	t := &taking{stall: f.stall, watchdog: time.AfterFunc(f.stall, hangUp)}
	defer t.watchdog.Stop()
	var err error
	if t.stream, err = swarmpb.NewSwarmClient(from.Conn).Take(ctx); err != nil {
		return err
	}
	answer, err := t.ask(&swarmpb.TakeRequest{Image: string(chunks.image), Wanted: wanted})
	if err != nil {
		return err
	}
	offer := answer.GetOffer()
	if len(offer) == 0 || slices.ContainsFunc(offer, func(bit uint32) bool { return !wanted.hasBit(int(bit)) }) {
		return errors.New("it offered nothing, or what was not asked for")
	}
	pick := slices.IndexFunc(offer, func(bit uint32) bool { return f.claim(chunks.byBit[bit]) })
	if pick < 0 {
		return errOutrun
	}
	c := chunks.byBit[offer[pick]]
	defer f.release(c)
	buffer, giveBack := borrowBuffer()
	defer giveBack()
	data, err := t.receive(c, buffer)
	hangUp()
	if err != nil {
		return fmt.Errorf("%s: %w", c, err)
	}
	return f.keep(from, c, data)
}

func (f *Fetcher) keep(from Peer, c chunk, data []byte) error {
	switch err := f.store.WriteChunk(*c.blob, c.index, data); {
	case err == nil:
		f.Received(from.Name, len(data))
		return nil
	case image.DigestOf(data) != c.blob.Chunks[c.index]:
		return fmt.Errorf("%s: %w", c, image.ErrCorrupt)
	default:
		return localError{fmt.Errorf("this host's image store: %w", err)}
	}
}

// taking is one call of Take. Its watchdog hangs up when nothing arrives.
type taking struct {
	stream   swarmpb.Swarm_TakeClient
	stall    time.Duration
	watchdog *time.Timer
}

func (t *taking) ask(request *swarmpb.TakeRequest) (*swarmpb.TakeResponse, error) {
	// With io.EOF, the cause comes as the answer.
	if err := t.stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return t.next()
}

func (t *taking) next() (*swarmpb.TakeResponse, error) {
	answer, err := t.stream.Recv()
	if !t.watchdog.Reset(t.stall) {
		return nil, fmt.Errorf("nothing arrived for %s", t.stall)
	}
	return answer, err
}

func (t *taking) receive(c chunk, buffer *image.ChunkBuffer) ([]byte, error) {
	data := buffer[:0:c.size()]
	answer, err := t.ask(&swarmpb.TakeRequest{Pick: uint32(c.bit)})
	for ; err == nil; answer, err = t.next() {
		piece := answer.GetPiece()
		if len(piece) == 0 || len(piece) > cap(data)-len(data) {
			return nil, fmt.Errorf("other than %d bytes arrived: %w", c.size(), image.ErrCorrupt)
		}
		data = append(data, piece...)
		if len(data) == cap(data) {
			return data, nil
		}
	}
	return nil, err
}
