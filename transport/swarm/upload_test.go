package swarm

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
)

func threeMasters(t *testing.T, first faults) ([]*host, []Peer) {
	hosts := []*host{newHost(t, "m1", first), newHost(t, "m2", faults{}), newHost(t, "m3", faults{})}
	return hosts, []Peer{hosts[0].Peer, hosts[1].Peer, hosts[2].Peer}
}

func received(hosts ...*host) (n int) {
	for _, h := range hosts {
		n += int(h.received.Load())
	}
	return n
}

func TestUploadSendsEachChunkOnce(t *testing.T) {
	seed, img := newSource(t, "seed", faults{})
	hosts, masters := threeMasters(t, faults{})
	trade(t, img.Digest, hosts...)
	var last UploadProgress
	check(t, Upload(bounded(t), seed.store, img, masters, 3, func(p UploadProgress) { last = p }))
	for _, h := range hosts {
		h.assertHolds(t, img.Blobs())
	}
	if want := (UploadProgress{Sent: img.Size(), Total: img.Size(), Complete: 3}); last != want {
		t.Errorf("progress = %+v, want %+v", last, want)
	}

	// Another laptop needs none of the blobs, and no answer from a minority.
	empty := newHost(t, "laptop", faults{})
	check(t, Upload(bounded(t), empty.store, img, append(masters, silentPeer(t, "m4")), 3, func(p UploadProgress) { last = p }))
	if want := (UploadProgress{Present: img.Size(), Total: img.Size(), Complete: 3}); last != want {
		t.Errorf("progress = %+v, want %+v", last, want)
	}
	if got, want := received(hosts...), len(newCatalog(img).byUrgency); got != want {
		t.Errorf("%d chunks sent, want %d", got, want)
	}
}

func TestUploadResumesFromWhatAnyMasterHolds(t *testing.T) {
	seed, img := newSource(t, "seed", faults{})
	hosts, masters := threeMasters(t, faults{})
	chunks := newCatalog(img).byUrgency
	copyChunks(t, hosts[1], seed, chunks[:5])
	copyChunks(t, hosts[2], seed, chunks[3:9])
	trade(t, img.Digest, hosts...)
	var last UploadProgress
	check(t, Upload(bounded(t), seed.store, img, masters, 2, func(p UploadProgress) { last = p }))
	if got, want := received(hosts...), len(chunks)-9; got != want || last.Present == 0 || last.Sent+last.Present != last.Total {
		t.Errorf("%d chunks sent, want %d; progress %+v", got, want, last)
	}
}

func TestInterruptedUploadSentTheMostUrgent(t *testing.T) {
	seed, img := newSource(t, "seed", faults{})
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	m := newHost(t, "m1", faults{})
	err := Upload(ctx, seed.store, img, []Peer{m.Peer}, 1, func(p UploadProgress) {
		if p.Sent > 0 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	chunks := newCatalog(img).byUrgency
	if !m.store.HeldChunks(*chunks[0].blob)[0] {
		t.Error("the most urgent chunk is missing")
	}
	check(t, Upload(bounded(t), seed.store, img, []Peer{m.Peer}, 1, nil))
	if got := received(m); got != len(chunks) {
		t.Errorf("%d chunks sent in both runs, want %d", got, len(chunks))
	}
}

func dieAtTenth(h *host, n int64) error {
	if n < 10 {
		return nil
	}
	go h.server.Stop()
	return errors.New("dying")
}

func TestUploadMovesOnAndResendsOnlyWhatSurvivorsLack(t *testing.T) {
	t.Parallel()
	seed, img := newSource(t, "seed", faults{})
	hosts, masters := threeMasters(t, faults{onPut: dieAtTenth})
	chunks := newCatalog(img).byUrgency
	copyChunks(t, hosts[0], seed, chunks[:8])
	copyChunks(t, hosts[2], seed, chunks[:4])
	trade(t, img.Digest, hosts[1:]...)
	check(t, Upload(bounded(t), seed.store, img, masters, 2, nil))
	hosts[1].assertHolds(t, img.Blobs())
	hosts[2].assertHolds(t, img.Blobs())
	if got, want := received(hosts[1:]...), len(chunks)-4; got != want || received(hosts[0]) < 10 {
		t.Errorf("survivors were sent %d chunks, want %d; the first master %d", got, want, received(hosts[0]))
	}
}

func TestUploadFailsClearly(t *testing.T) {
	full := func(*host, int64) error { return errors.New("no space left on device") }
	for name, c := range map[string]struct {
		faults faults
		want   string
	}{
		"master dies":  {faults{onPut: dieAtTenth}, "only 2 of 3"},
		"disk is full": {faults{onPut: full}, "no space left"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seed, img := newSource(t, "seed", faults{})
			_, masters := threeMasters(t, c.faults)
			err := Upload(bounded(t), seed.store, img, masters, 3, nil)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "master m1") {
				t.Errorf("error = %v, want %q", err, c.want)
			}
		})
	}
	t.Run("nobody has the blobs", func(t *testing.T) {
		source, img := newSource(t, "source", faults{})
		seed := newHost(t, "seed", faults{})
		_, err := seed.fetcher(source.Peer).Image(bounded(t), img.Digest)
		check(t, err)
		_, masters := threeMasters(t, faults{})
		if err := Upload(bounded(t), seed.store, img, masters, 2, nil); !errors.Is(err, image.ErrNotFound) {
			t.Errorf("error = %v", err)
		}
	})
}
