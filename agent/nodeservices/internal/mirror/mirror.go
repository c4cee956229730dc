// Package mirror is a pull-only container registry over a host's image store, so
// that an image which the kubelet collected comes back with no network.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// Mirror is safe for concurrent use.
type Mirror struct {
	log  *slog.Logger
	arch string

	mu      sync.Mutex
	dir     string
	digest  image.Digest
	catalog *catalog // nil until the image's metadata is in the store
}

// New returns a mirror for this machine's architecture, with nothing to serve yet.
func New(log *slog.Logger) *Mirror { return &Mirror{log: log, arch: runtime.GOARCH} }

// SetSource names the store's directory and the cluster image to serve from it.
// Neither need exist yet. Responses under way are not disturbed.
func (m *Mirror) SetSource(dir, digest string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if dir != m.dir || image.Digest(digest) != m.digest {
		m.dir, m.digest, m.catalog = dir, image.Digest(digest), nil
	}
}

// Serve answers on l until ctx ends or l fails.
func (m *Mirror) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:           http.HandlerFunc(m.handle),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(m.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return fmt.Errorf("serve on %s: %w", l.Addr(), server.Serve(l))
}

func (m *Mirror) handle(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	match := route.FindStringSubmatch(r.URL.Path)
	switch {
	case r.Method == http.MethodPost && r.URL.Path == plan.RefusalPath:
		refuseRevoked(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is pull-only")
	case r.URL.Path == "/v2/" || r.URL.Path == "/v2":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	case match == nil:
		refuse(w, http.StatusNotFound, "UNSUPPORTED", "this registry serves only manifests and blobs")
	default:
		find, code := (*catalog).manifest, "MANIFEST_UNKNOWN"
		if match[2] == "blobs" {
			find, code = (*catalog).blob, "BLOB_UNKNOWN"
		}
		err := m.send(w, r, func(c *catalog) (content, bool) {
			return find(c, repository{registry: r.URL.Query().Get("ns"), path: match[1]}, match[3])
		})
		if err == nil {
			return
		}
		if !errors.Is(err, image.ErrNotFound) {
			m.log.Warn("cannot read the image store", "path", r.URL.Path, "error", err)
		}
		// Whatever the cause, 404 sends containerd on to the next registry.
		refuse(w, http.StatusNotFound, code, "not held by this host's cluster image")
	}
}

func (m *Mirror) send(w http.ResponseWriter, r *http.Request, find func(*catalog) (content, bool)) error {
	c, err := m.load()
	if err != nil {
		return err
	}
	found, ok := find(c)
	if !ok {
		return image.ErrNotFound
	}
	f, err := c.store.OpenBlob(found.digest)
	if err != nil {
		return err
	}
	defer f.Close()
	w.Header().Set("Content-Type", found.mediaType)
	w.Header().Set("Docker-Content-Digest", string(found.digest))
	w.Header().Set("Etag", `"`+string(found.digest)+`"`)
	http.ServeContent(w, r, "", time.Time{}, f)
	return nil
}

func (m *Mirror) load() (_ *catalog, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.catalog == nil {
		m.catalog, err = loadCatalog(m.dir, m.digest, m.arch)
	}
	return m.catalog, err
}

// refuse writes the distribution specification's error body.
func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}
