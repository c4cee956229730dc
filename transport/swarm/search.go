package swarm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	// starvation is how long nothing may arrive before a search turns to sources and suspects.
	starvation = time.Second
	// idleRest is how soon a caller with nothing to ask, or nobody, looks again.
	idleRest = 200 * time.Millisecond
)

// errand is one call to a peer. Its error has the code NotFound if the peer has nothing for now.
type errand func(context.Context, Peer) error

// localError is a failure of this host's store, which no other peer would repair.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

// search sends errands to peers, several at once, until the store has what is wanted.
type search struct {
	*Fetcher
	finished func() bool
	// next gives nil while all that is lacking is on its way.
	next func() errand

	mu        sync.Mutex
	delivered time.Time
	cause     error
}

// run fails with a localError, or with why nothing came when ctx ends.
func (s *search) run(ctx context.Context, callers int) error {
	var running sync.WaitGroup
	defer running.Wait()
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for range callers {
		running.Go(func() { stop(s.keepCalling(working)) })
	}
	for {
		changed := s.store.Changed()
		if s.finished() {
			return nil
		}
		if working.Err() != nil {
			return s.failure(context.Cause(working))
		}
		sleep.Until(working, changed, recountInterval)
	}
}

func (s *search) failure(why error) error {
	if errors.As(why, new(localError)) {
		return why
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause == nil {
		return fmt.Errorf("no peer has offered any: %w", why)
	}
	return fmt.Errorf("last cause: %w: %w", s.cause, why)
}

func (s *search) keepCalling(ctx context.Context) error {
	productive := ""
	for s.calls.Acquire(ctx, 1) == nil {
		changed, began := s.store.Changed(), time.Now()
		peer, called, err := s.call(ctx, productive)
		s.calls.Release(1)
		productive = ""
		switch {
		case errors.As(err, new(localError)):
			return err
		case ended(ctx):
			<-ctx.Done()
			return nil
		case !called:
			sleep.Until(ctx, changed, idleRest)
		case err == nil:
			productive = peer.Name
			s.note(func() { s.delivered = time.Now() })
		case errors.Is(err, errOutrun):
			productive = peer.Name
		case status.Code(err) == codes.NotFound:
			// A sound peer has waited already.
			sleep.For(ctx, idleRest-time.Since(began))
		default:
			s.peers.ban(peer.Name, err)
			s.note(func() { s.cause = fmt.Errorf("peer %s: %w", peer.Name, err) })
		}
	}
	return nil
}

func (s *search) call(ctx context.Context, productive string) (peer Peer, called bool, err error) {
	errand := s.next()
	if errand == nil {
		return peer, false, nil
	}
	var starving bool
	s.note(func() { starving = time.Since(s.delivered) > starvation })
	peer, called = s.peers.choose(productive, starving)
	if called {
		defer s.peers.done(peer)
		err = errand(ctx, peer)
	}
	return peer, called, err
}

func (s *search) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// ended also sees a deadline that a peer has enforced just before ctx's own timer.
func ended(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || (set && !time.Now().Before(deadline))
}
