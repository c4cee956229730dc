package nodeservices

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
	"github.com/sealer-seed/sealer/internal/sleep"
)

const (
	firstRetry = 200 * time.Millisecond
	maxRetry   = 5 * time.Second
	// A service that lasted this long starts its backoff afresh.
	stableAfter = 30 * time.Second
)

var errEnded = errors.New("the service has ended")

// service runs until ctx ends or it fails. It calls started once it can be used.
type service func(ctx context.Context, started func()) error

// atOnce is a service that nothing waits for.
func atOnce(run func(context.Context) error) service {
	return func(ctx context.Context, started func()) error {
		started()
		return run(ctx)
	}
}

// listening is a service that has started once it has its port.
func listening(address netip.AddrPort, serve func(context.Context, net.Listener) error) service {
	return func(ctx context.Context, started func()) error {
		l, err := net.Listen("tcp", address.String())
		if err != nil {
			return err
		}
		defer l.Close()
		started()
		return serve(ctx, l)
	}
}

// slot keeps at most one service running. One goroutine starts and stops it, and any may use its check.
type slot struct {
	log    *slog.Logger
	key    any
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// check is nil until the service has failed, or has said how it does.
	check probe.Check
}

// slots has every slot by its service's name. It does not change once the services run.
type slots map[Service]*slot

func (all slots) add(log *slog.Logger, name Service) *slot {
	all[name] = &slot{log: log.With("service", string(name))}
	return all[name]
}

// ensure starts run, unless the running service has the same key, which must be
// comparable. It returns when the first attempt has started or failed.
func (s *slot) ensure(ctx context.Context, key any, run service) {
	if s.cancel != nil && s.key == key {
		return
	}
	s.stop()
	ctx, s.cancel = context.WithCancel(ctx)
	done, tried := make(chan struct{}), make(chan struct{})
	s.key, s.done = key, done
	s.log.Info("starting")
	go func() {
		defer close(done)
		defer s.setCheck(nil)
		s.keepRunning(ctx, run, sync.OnceFunc(func() { close(tried) }))
	}()
	<-tried
}

// keep is ensure for a service that is wanted, and stop for any other.
func (s *slot) keep(ctx context.Context, wanted bool, key any, run service) {
	if wanted {
		s.ensure(ctx, key, run)
	} else {
		s.stop()
	}
}

func (s *slot) keepRunning(ctx context.Context, run service, tried func()) {
	for delay := firstRetry; ; delay = min(2*delay, maxRetry) {
		began := time.Now()
		err := run(ctx, tried)
		tried()
		if ctx.Err() != nil {
			return
		}
		s.report(cmp.Or(err, errEnded))
		if time.Since(began) > stableAfter {
			delay = firstRetry
		}
		s.log.Error("stopped; starting again", "error", err, "in", delay)
		if !sleep.For(ctx, delay) {
			return
		}
	}
}

func (s *slot) stop() {
	if s.cancel == nil {
		return
	}
	s.cancel()
	<-s.done
	s.cancel = nil
	s.log.Info("stopped")
}

// report is setCheck for a service that knows its verdict without looking. nil means that it works.
func (s *slot) report(problem error) { s.setCheck(func(context.Context) error { return problem }) }

func (s *slot) setCheck(check probe.Check) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.check = check
}

func (s *slot) currentCheck() probe.Check {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.check
}
