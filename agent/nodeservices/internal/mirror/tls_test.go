package mirror

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheMirrorPassesForTheMirror(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mirror.pem")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	done := make(chan error)
	go func() { done <- New(slog.New(slog.DiscardHandler)).Serve(t.Context(), WithTLS(l, path)) }()
	t.Cleanup(func() { <-done })
	address := netip.MustParseAddrPort(l.Addr().String())
	silent, err := net.Dial("tcp", address.String())
	check(t, err)
	defer silent.Close()
	check(t, Verify(t.Context(), address, path))
	check(t, os.WriteFile(path, []byte("damaged"), 0o600))
	check(t, Verify(t.Context(), address, path))

	// This is how containerd uses the file.
	text, err := os.ReadFile(path)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for _, scheme := range []string{"https://", "http://"} {
		response, err := client.Get(scheme + address.String() + "/v2/")
		check(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", scheme, response.Status)
		}
	}

	for _, other := range []*httptest.Server{httptest.NewServer(http.NotFoundHandler()), httptest.NewTLSServer(http.NotFoundHandler())} {
		if Verify(t.Context(), netip.MustParseAddrPort(other.Listener.Addr().String()), path) == nil {
			t.Errorf("%s passed for the mirror", other.URL)
		}
		other.Close()
	}
}
