package source

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestBrokenTransfersAreRetried(t *testing.T) {
	u, o := newUpstream(t)
	want, err := Build(t.Context(), newStore(t), o)
	check(t, err)
	var seen sync.Map
	u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if _, again := seen.LoadOrStore(r.URL.Path, true); again {
			return false
		}
		switch {
		case r.URL.Path == kubeletPath:
			_, _ = w.Write(make([]byte, 64<<10))
			panic(http.ErrAbortHandler)
		case strings.Contains(r.URL.Path, "/blobs/"):
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}
	o.Access = quickRetries
	got, err := Build(t.Context(), newStore(t), o)
	check(t, err)
	if got.Digest != want.Digest {
		t.Errorf("got %s, want %s", got.Digest, want.Digest)
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for status, want := range map[int]int32{http.StatusBadGateway: attempts, http.StatusForbidden: 1} {
		u, o := newUpstream(t)
		var requests atomic.Int32
		u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == kubeletPath {
				requests.Add(1)
				w.WriteHeader(status)
			}
			return r.URL.Path == kubeletPath
		}
		o.Access = quickRetries
		_, err := Build(t.Context(), newStore(t), o)
		wantMessage(t, err, kubeletPath, http.StatusText(status))
		if requests.Load() != want {
			t.Errorf("status %d: %d requests, want %d", status, requests.Load(), want)
		}
	}
}

func TestSilentServerIsGivenUp(t *testing.T) {
	u := newServer(t)
	u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
		return true
	}
	b := builder{access: Access{stallTimeout: 50 * time.Millisecond}}
	for _, path := range []string{"/headers", "/body"} {
		target, err := parseBaseURL("http://" + u.host + path)
		check(t, err)
		_, err = b.get(t.Context(), target, 1, io.Discard)
		wantMessage(t, err, "no data for")
		if !isTransient(err) {
			t.Errorf("%s: a stall would not be retried", path)
		}
	}
}
