package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/avast/retry-go/v5"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	parallelFetches = 4
	attempts        = 4
)

// network is the HTTP transport and retry policy of every fetch. A transfer may
// take any time as long as it moves.
type network struct {
	stallTimeout time.Duration
	firstBackoff time.Duration
	tlsOnlyHosts []string
}

var defaultNetwork = network{stallTimeout: time.Minute, firstBackoff: 500 * time.Millisecond}

// connectionError is a failure to get or finish a response.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

// statusError is a response other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// statusOf returns the HTTP status behind err, or zero.
func statusOf(err error) int {
	if status, ok := errors.AsType[statusError](err); ok {
		return int(status)
	}
	if registryErr, ok := errors.AsType[*transport.Error](err); ok {
		return registryErr.StatusCode
	}
	return 0
}

func isConnectionError(err error) bool {
	_, ok := errors.AsType[connectionError](err)
	return ok
}

func isTransient(err error) bool {
	if status := statusOf(err); status != 0 {
		return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isConnectionError(err) && !untrusted
}

func (n network) retry(ctx context.Context, do func() error) error {
	return retry.New(
		retry.Context(ctx), retry.Attempts(attempts), retry.RetryIf(isTransient), retry.LastErrorOnly(true),
		retry.Delay(n.firstBackoff), retry.DelayType(retry.BackOffDelay),
	).Do(do)
}

// RoundTrip cancels a request whose answer or body makes no progress.
func (n network) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "http" && slices.Contains(n.tlsOnlyHosts, req.URL.Host) {
		return nil, fmt.Errorf("to use plain HTTP, write the mirror as http://%s", req.URL.Host)
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	watch := &watchedBody{ctx: ctx, cancel: cancel, timeout: n.stallTimeout}
	watch.timer = time.AfterFunc(n.stallTimeout, func() { cancel(fmt.Errorf("no data for %s", n.stallTimeout)) })
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(ctx))
	watch.timer.Stop()
	if err != nil {
		err = watch.explain(err)
		cancel(nil)
		return nil, err
	}
	watch.body, resp.Body = resp.Body, watch
	return resp, nil
}

type watchedBody struct {
	body    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = w.explain(err)
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}

func (w *watchedBody) explain(err error) error {
	if cause := context.Cause(w.ctx); cause != nil {
		err = cause
	}
	return connectionError{err}
}
