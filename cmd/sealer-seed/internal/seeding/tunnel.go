package seeding

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/transport/api"
)

// tunnelTimeout is how long one master may take to accept a connection before the next is tried.
const tunnelTimeout = 5 * time.Second

// Tunnel carries the listener's connections to the API, through SSH and a master's agent, until ctx ends.
// It calls ready once it has found the cluster. TLS stays between the client and the API server.
func (s *Session) Tunnel(ctx context.Context, listener net.Listener, ready func()) error {
	if err := s.find(ctx); err != nil {
		return err
	}
	s.targets = s.masters()
	if err := s.probeMembers(ctx); err != nil {
		return err
	}
	way := &tunnel{masters: s.targets}
	way.last.Store(s.targets[slices.IndexFunc(s.targets, enrolled)])
	ready()
	var carried sync.WaitGroup
	defer carried.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		carried.Go(func() {
			defer conn.Close()
			if err := way.carry(serving, conn); err != nil && serving.Err() == nil {
				s.notef("warning: a connection was refused:\n%v", err)
			}
		})
	}
}

type tunnel struct {
	masters []*target
	// last is the master that took the last connection, and so is asked first.
	last atomic.Pointer[target]
}

// carry fails only if no master takes the connection.
func (way *tunnel) carry(ctx context.Context, conn net.Conn) (failures error) {
	last := way.last.Load()
	for _, t := range append([]*target{last}, where(way.masters, func(t *target) bool { return t != last })...) {
		err := way.through(ctx, t, conn)
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, t.failed("reach the API", err))
	}
	return failures
}

func (way *tunnel) through(ctx context.Context, t *target, conn net.Conn) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	waitLimit := time.AfterFunc(tunnelTimeout, hangUp)
	stream, err := api.NewHostClient(t.agent()).Tunnel(ctx)
	if err == nil {
		_, err = stream.Recv()
	}
	if !waitLimit.Stop() {
		return errors.New("no answer within " + tunnelTimeout.String())
	}
	if err != nil {
		return err
	}
	way.last.Store(t)
	_ = api.Splice(conn, stream) // the client sees its connection end, and knows best whether that matters
	return nil
}
