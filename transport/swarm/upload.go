package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/transport/swarm/internal/swarmpb"
)

const (
	maxUploads    = 6
	uploadTimeout = 10 * time.Minute
	// A link on which a chunk takes longer than this carries one at a time, so
	// that the masters' reports are not stuck behind a queue.
	slowUpload = 2 * time.Second
)

// UploadProgress is how far an Upload has come.
type UploadProgress struct {
	// Sent counts the bytes that this call sent, Present those that it found on
	// some master, and Total the whole image. Sent plus Present passes Total only
	// when a master died with the only copy of something.
	Sent, Present, Total int64
	// Complete counts the masters that hold every blob.
	Complete int
}

// Upload returns when need of the masters hold every blob of img, and fails when
// that many are no longer to be had.
//
// Each master gets the metadata. Each chunk that no answering master holds is
// sent to the least busy one, most urgent first, so the masters must be fetching the
// image from one another. All their links then feed the other hosts.
// store needs only the chunks that are sent. progress,
// unless nil, is called on the caller's goroutine at each change.
func Upload(ctx context.Context, store *image.Store, img *image.Image, masters []Peer, need int, progress func(UploadProgress)) error {
	if need < 1 || need > len(masters) {
		return fmt.Errorf("image %s cannot be uploaded to %d of %d masters", img.Digest, need, len(masters))
	}
	u := &upload{store: store, catalog: newCatalog(img), limit: 1, sending: map[int]*transfer{}, results: make(chan *transfer, maxUploads)}
	defer u.work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reports := make(chan report)
	for _, p := range masters {
		m := &master{name: p.Name, client: swarmpb.NewIntakeClient(p.Conn)}
		u.masters = append(u.masters, m)
		u.work.Go(func() { m.watch(ctx, store, img.Digest, reports) })
	}
	var shown UploadProgress
	for {
		now := u.progress()
		if progress != nil && now != shown {
			progress(now)
		}
		shown = now
		if now.Complete >= need && len(u.sending) == 0 {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%d masters hold all of image %s and %d must, with %d of %d bytes delivered; run again to resume: %w",
				now.Complete, img.Digest, need, min(now.Sent+now.Present, now.Total), now.Total, context.Cause(ctx))
		}
		if err := u.checkEnough(need); err != nil {
			return err
		}
		if now.Complete < need {
			u.send(ctx)
		}
		select {
		case <-ctx.Done():
		case r := <-reports:
			r.from.noteReport(r)
			u.abandonLost()
		case t := <-u.results:
			if err := u.finish(t); err != nil {
				return err
			}
		}
	}
}

// upload is the state of one Upload call, owned by that call's goroutine.
type upload struct {
	store *image.Store
	*catalog
	masters []*master

	work    sync.WaitGroup
	limit   int
	sending map[int]*transfer // by the chunk's bit
	results chan *transfer
	// tried marks the chunks that this call has begun to send.
	tried bitmap
	sent  int64
}

type transfer struct {
	chunk  chunk
	to     *master
	began  time.Time
	cancel context.CancelFunc
	err    error
}

func (u *upload) held(c chunk) bool {
	return slices.ContainsFunc(u.masters, func(m *master) bool { return !m.lost && m.held.has(c) })
}

func (u *upload) progress() UploadProgress {
	p := UploadProgress{Sent: u.sent}
	for _, c := range u.byUrgency {
		p.Total += c.size()
		if !u.tried.has(c) && u.held(c) {
			p.Present += c.size()
		}
	}
	for _, m := range u.masters {
		if m.holdsAll(u.byBit) {
			p.Complete++
		}
	}
	return p
}

func (u *upload) checkEnough(need int) error {
	var causes []error
	for _, m := range u.masters {
		if m.hopeless() && !m.holdsAll(u.byBit) {
			causes = append(causes, fmt.Errorf("master %s: %w", m.name, m.cause))
		}
	}
	if left := len(u.masters) - len(causes); left < need {
		return fmt.Errorf("%d masters must hold the image, but only %d of %d can take it; fix the others and run again to resume:\n%w",
			need, left, len(u.masters), errors.Join(causes...))
	}
	return nil
}

// send starts as many transfers as may run. It waits to hear from every master
// that is not lost, because any of them may hold chunks from an earlier run.
func (u *upload) send(ctx context.Context) {
	if slices.ContainsFunc(u.masters, func(m *master) bool { return !m.answered && !m.lost }) {
		return
	}
	// A chunk that seemed to fail may have arrived, which its master's next report tells.
	if slices.ContainsFunc(u.masters, func(m *master) bool { return !m.failing.IsZero() && !m.hopeless() }) {
		return
	}
	targets := slices.DeleteFunc(slices.Clone(u.masters), (*master).hopeless)
	for _, c := range u.byUrgency {
		if len(u.sending) >= u.limit || len(targets) == 0 {
			return
		}
		if u.sending[c.bit] != nil || u.held(c) {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
		to := slices.MinFunc(targets, func(a, b *master) int { return cmp.Or(a.receiving-b.receiving, a.given-b.given) })
		to.receiving, to.given = to.receiving+1, to.given+1
		t := &transfer{chunk: c, to: to, began: time.Now(), cancel: cancel}
		u.sending[c.bit] = t
		u.tried.add(c)
		u.work.Go(func() {
			defer cancel()
			t.err = u.put(ctx, t.to, c)
			u.results <- t
		})
	}
}

func (u *upload) put(ctx context.Context, to *master, c chunk) error {
	buffer, giveBack := borrowBuffer()
	defer giveBack()
	data, err := u.store.ReadChunkInto(buffer, *c.blob, c.index)
	if err != nil {
		return localError{
			fmt.Errorf("no master that answers holds %s, and the local store cannot supply it; build or load the image again: %w", c, err),
		}
	}
	_, err = to.client.PutChunk(ctx, &swarmpb.PutChunkRequest{Chunk: u.name(c), Data: data})
	return err
}

func (u *upload) finish(t *transfer) error {
	delete(u.sending, t.chunk.bit)
	t.to.receiving--
	if errors.As(t.err, new(localError)) {
		return t.err
	}
	t.to.noteSent(t.chunk, t.err)
	u.limit = 1
	if t.err == nil {
		u.sent += t.chunk.size()
		if time.Since(t.began) < slowUpload {
			u.limit = maxUploads
		}
	}
	return nil
}

func (u *upload) abandonLost() {
	for _, t := range u.sending {
		if t.to.lost {
			t.cancel()
		}
	}
}
