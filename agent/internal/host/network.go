package host

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Network observes the machine's network, and the servers on it.
type Network interface {
	// Connect opens a TCP connection, and closes it.
	Connect(ctx context.Context, address netip.AddrPort) error
	// Get gives the body of an HTTP response. Any status but 200 is a StatusError.
	Get(ctx context.Context, tlsConfig *tls.Config, url string) (string, error)
	// Tables lists the names of the nftables tables.
	Tables() ([]string, error)
}

// StatusError is an HTTP response other than 200.
type StatusError struct {
	Code int
	Text string
}

func (e StatusError) Error() string { return e.Text }

type network struct{}

func (network) Connect(ctx context.Context, address netip.AddrPort) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (network) Get(ctx context.Context, tlsConfig *tls.Config, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("GET %s: %w", url, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		// Kubernetes' health endpoints mark each check that fails with "[-]".
		failed := slices.DeleteFunc(strings.Split(string(body), "\n"), func(line string) bool { return !strings.HasPrefix(line, "[-]") })
		text := fmt.Sprintf("GET %s: %s %s", url, response.Status, strings.Join(failed, "; "))
		err = StatusError{response.StatusCode, strings.TrimSpace(text)}
	}
	return string(body), err
}

func (network) Tables() ([]string, error) {
	tables, err := new(nftables.Conn).ListTables()
	return lists.Map(tables, func(table *nftables.Table) string { return table.Name }), err
}
