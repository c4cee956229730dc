package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// exitGrace is how long a command may take to exit once its pipe is closed.
const exitGrace = 2 * time.Second

// Pipe starts argv as root and returns its standard input and output as a connection, deadlines
// included. ctx bounds only the start. Once the command has exited and its output is read, reads
// give io.EOF if it succeeded and otherwise the error that Run would. Closing the connection ends
// the command's input, and soon after the command.
func (h *Host) Pipe(ctx context.Context, argv ...string) (net.Conn, error) {
	p, err := h.start(ctx, h.root, argv)
	if err != nil {
		return nil, err
	}
	// An SSH channel has no deadlines; net.Pipe supplies them.
	near, far := net.Pipe()
	c := &pipeConn{Conn: near, process: p, exited: make(chan struct{})}
	go func() {
		_, _ = io.Copy(p.stdin, far)
		_ = p.stdin.Close()
		// Writes must not block on a command that has stopped reading.
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		_, _ = io.Copy(far, p.stdout)
		_, _ = io.Copy(io.Discard, p.stdout)
		c.exitErr = p.wait()
		close(c.exited)
		_ = far.Close()
	}()
	return c, nil
}

type pipeConn struct {
	net.Conn
	process *process
	// exitErr is set once exited is closed.
	exited  chan struct{}
	exitErr error
}

func (c *pipeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) && c.exitErr != nil {
		err = c.exitErr
	}
	return n, err
}

func (c *pipeConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && isClosed(c.exited) && c.exitErr != nil {
		err = c.exitErr
	}
	return n, err
}

func (c *pipeConn) Close() error {
	time.AfterFunc(exitGrace, func() {
		if !isClosed(c.exited) {
			c.process.stop()
		}
	})
	return c.Conn.Close()
}
