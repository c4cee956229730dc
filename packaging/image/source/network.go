package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/avast/retry-go/v5"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	parallelFetches = 4
	attempts        = 4
)

// A transfer may take any time as long as it moves.
const defaultStallTimeout, defaultFirstBackoff = time.Minute, 500 * time.Millisecond

// connectionError is a failure to get or finish a response.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

// statusOf returns the HTTP status behind err, or zero.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func isConnectionError(err error) bool { return errors.As(err, new(connectionError)) }

func isTransient(err error) bool {
	if status := statusOf(err); status != 0 {
		return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
	return isConnectionError(err) && !isUntrusted(err) && !isPlainHTTP(err)
}

func isUntrusted(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }

func isPlainHTTP(err error) bool {
	return errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, http.ErrSchemeMismatch)
}

func (a Access) retry(ctx context.Context, do func() error) error {
	return retry.New(
		retry.Context(ctx), retry.Attempts(attempts), retry.RetryIf(isTransient), retry.LastErrorOnly(true),
		retry.Delay(cmp.Or(a.firstBackoff, defaultFirstBackoff)), retry.DelayType(retry.BackOffDelay),
	).Do(do)
}

// RoundTrip cancels a request that makes no progress, in either direction.
func (a Access) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "http" && slices.Contains(a.tlsOnlyHosts, req.URL.Host) {
		return nil, errors.New("plain HTTP was not asked for")
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	watch := &watchedBody{ctx: ctx, cancel: cancel, timeout: cmp.Or(a.stallTimeout, defaultStallTimeout)}
	watch.timer = time.AfterFunc(watch.timeout, func() { cancel(fmt.Errorf("no data for %s", watch.timeout)) })
	req = req.WithContext(ctx)
	var answered atomic.Bool
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = sentBody{req.Body, func() {
			if !answered.Load() {
				watch.timer.Reset(watch.timeout)
			}
		}}
	}
	resp, err := cmp.Or(a.transport, http.DefaultTransport).RoundTrip(req)
	answered.Store(true)
	watch.timer.Stop()
	if err != nil {
		err = watch.explain(err)
		cancel(nil)
		return nil, err
	}
	watch.body, resp.Body = resp.Body, watch
	return resp, nil
}

// sentBody reports each piece of a request that is taken to be sent.
type sentBody struct {
	io.ReadCloser
	moved func()
}

func (b sentBody) Read(p []byte) (int, error) {
	b.moved()
	return b.ReadCloser.Read(p)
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
	return connectionError{cmp.Or(context.Cause(w.ctx), err)}
}
