// Package probe carries the agent's questions to the node services, as HTTP on a socket that only root can use.
// A socket, unlike a file, says nothing once its process is gone.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"
)

// ErrUnanswered is in an error that names no fault: the service is off, has not started, or is slow.
var ErrUnanswered = errors.New("the host's node services do not answer")

// Check gives what keeps a service from working.
type Check func(context.Context) error

// faultStatus marks a reply whose body is a fault. Any other failure is ErrUnanswered.
const faultStatus = http.StatusInternalServerError

// Handler answers a question with a body, or with an error for Ask to return.
type Handler func(*http.Request) ([]byte, error)

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := h(r)
	if err != nil {
		status := faultStatus
		if errors.Is(err, ErrUnanswered) {
			status = http.StatusServiceUnavailable
		}
		w.WriteHeader(status)
		body = []byte(err.Error())
	}
	_, _ = w.Write(body) // the agent may have given up
}

// Serve answers on the socket until ctx ends, and then removes it.
func Serve(ctx context.Context, socket string, handler http.Handler, started func()) error {
	_ = os.Remove(socket) // a killed process leaves it
	listener, err := (&net.ListenConfig{Control: makePrivate}).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	started()
	return server.Serve(listener)
}

// makePrivate comes before the bind, at which Linux gives the file the socket's mode. So no other user can ever connect.
func makePrivate(_, _ string, conn syscall.RawConn) error {
	var refusal error
	err := conn.Control(func(fd uintptr) { refusal = syscall.Fchmod(int(fd), 0o600) })
	return cmp.Or(err, refusal)
}

// Ask gives what the Handler of a method and a path has returned.
func Ask(ctx context.Context, socket, method, path string) ([]byte, error) {
	status, body, err := roundTrip(ctx, socket, method, path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnanswered, err)
	case status == http.StatusOK:
		return body, nil
	case status == faultStatus:
		return nil, errors.New(string(body))
	}
	return nil, fmt.Errorf("%w: %s", ErrUnanswered, strings.TrimPrefix(string(body), ErrUnanswered.Error()+": "))
}

func roundTrip(ctx context.Context, socket, method, path string) (status int, body []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://node-services"+path, nil)
	if err != nil {
		return 0, nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
