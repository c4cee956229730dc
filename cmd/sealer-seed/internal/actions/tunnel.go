package actions

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/transport/api"
)

// tunnelTimeout is how long one master may take to accept a connection before the next is tried.
const tunnelTimeout = 5 * time.Second

// Tunnel carries the listener's connections to the API, through SSH and a master's agent, until ctx ends.
// It calls ready once it has found the cluster. TLS stays between the client and the API server.
func Tunnel(ctx context.Context, f *fleet.Fleet, listener net.Listener, ready func()) error {
	hosts, err := f.Find(ctx)
	if err != nil {
		return err
	}
	masters := hosts.Masters()
	if _, err := masters.ProbeMembers(ctx); err != nil {
		return err
	}
	way := &tunnel{masters: masters}
	way.last.Store(masters.Enrolled()[0])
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
				f.Notef("warning: a connection was refused:\n%v", err)
			}
		})
	}
}

type tunnel struct {
	masters fleet.Hosts
	// last is the master that took the last connection, and so is asked first.
	last atomic.Pointer[fleet.Host]
}

// carry fails only if no master takes the connection.
func (way *tunnel) carry(ctx context.Context, conn net.Conn) (failures error) {
	last := way.last.Load()
	for _, h := range append(fleet.Hosts{last}, way.masters.Without(last)...) {
		err := way.through(ctx, h, conn)
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, h.Failed("reach the API", err))
	}
	return failures
}

func (way *tunnel) through(ctx context.Context, h *fleet.Host, conn net.Conn) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	waitLimit := time.AfterFunc(tunnelTimeout, hangUp)
	stream, err := h.Agent.Tunnel(ctx)
	if err == nil {
		_, err = stream.Recv()
	}
	if !waitLimit.Stop() {
		return errors.New("no answer within " + tunnelTimeout.String())
	}
	if err != nil {
		return err
	}
	way.last.Store(h)
	_ = api.Splice(conn, stream) // the client sees its connection end, and knows best whether that matters
	return nil
}
