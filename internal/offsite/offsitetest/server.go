// Package offsitetest is a bucket on loopback, for faults that a real server does not show on demand. It checks no
// signature and takes no upload in parts. TestOffSiteServer in test/e2e has a real server.
package offsitetest

import (
	"encoding/pem"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// Server holds the bucket "vault".
type Server struct {
	// Settings lead to it, with the folder "site".
	Settings plan.S3

	mu      sync.Mutex
	objects map[string][]byte
	fault   Fault
}

// Fault sees each request first, and reports whether it has answered it.
type Fault func(http.ResponseWriter, *http.Request) bool

// Refuse denies every request with this method that is about one object.
func Refuse(method string) Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == method && keyOf(r) != ""
		if refused {
			fail(w, http.StatusForbidden, "AccessDenied")
		}
		return refused
	}
}

// Garble answers every read of an object with other bytes.
func Garble(w http.ResponseWriter, r *http.Request) bool {
	garbled := r.Method == http.MethodGet && keyOf(r) != ""
	if garbled {
		send(w, []byte("other bytes"))
	}
	return garbled
}

// New serves until the test ends.
func New(t *testing.T) *Server {
	s := &Server{objects: map[string][]byte{}}
	server := httptest.NewTLSServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.Settings = plan.S3{
		Endpoint: server.URL, Bucket: "vault", Folder: "site", Region: "here", AccessKey: "the-access-key", SecretKey: "the-secret-key",
		CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}
	return s
}

// SetFault takes nil for none.
func (s *Server) SetFault(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Put stores an object.
func (s *Server) Put(key string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[key] = data
}

// Keys lists the objects in order.
func (s *Server) Keys() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil && fault(w, r) {
		return
	}
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	key := keyOf(r)
	data, exists := s.objects[key]
	switch {
	case err != nil:
		fail(w, http.StatusBadRequest, "IncompleteBody")
	case !strings.Contains(r.Header.Get("Authorization"), "Credential=the-access-key/"):
		fail(w, http.StatusForbidden, "InvalidAccessKeyId")
	case !strings.HasPrefix(r.URL.Path, "/vault/"):
		fail(w, http.StatusNotFound, "NoSuchBucket")
	case r.URL.Query().Has("uploads"):
		fail(w, http.StatusNotImplemented, "NotImplemented")
	case key == "":
		s.list(w, r.URL.Query().Get("prefix"))
	case r.Method == http.MethodPut:
		s.objects[key] = body
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case exists:
		send(w, data)
	default:
		fail(w, http.StatusNotFound, "NoSuchKey")
	}
}

func (s *Server) list(w io.Writer, prefix string) {
	type object struct {
		Key  string
		Size int
	}
	var result struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, prefix) {
			result.Contents = append(result.Contents, object{key, len(s.objects[key])})
		}
	}
	_ = xml.NewEncoder(w).Encode(result) // the client says what it lacks
}

func keyOf(r *http.Request) string { return strings.TrimPrefix(r.URL.Path, "/vault/") }

func send(w http.ResponseWriter, data []byte) {
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	_, _ = w.Write(data) // the client says what it lacks
}

func fail(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}
