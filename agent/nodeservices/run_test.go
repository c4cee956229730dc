package nodeservices

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/renameio/v2"
)

// TestMain stands in for a pod network that keeps crashing. The real one would
// change this machine's network.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "crash" {
		os.Exit(3)
	}
	os.Exit(m.Run())
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) count(s string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), s)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l, netip.MustParseAddrPort(l.Addr().String())
}

// backend answers every byte with its name.
func backend(t *testing.T, name byte) []netip.AddrPort {
	l, address := listen(t)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for err := error(nil); err == nil; {
					if _, err = conn.Read(make([]byte, 1)); err == nil {
						_, err = conn.Write([]byte{name})
					}
				}
			}()
		}
	}()
	return []netip.AddrPort{address}
}

func ask(t *testing.T, conn net.Conn) byte {
	t.Helper()
	name := make([]byte, 1)
	_, err := conn.Write(name)
	check(t, err)
	_, err = io.ReadFull(conn, name)
	check(t, err)
	return name[0]
}

func listens(address netip.AddrPort) bool {
	conn, err := net.Dial("tcp", address.String())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestRunFollowsTheFileAndKeepsServicesApart(t *testing.T) {
	free, proxy := listen(t)
	squatter, mirror := listen(t)
	path, c := filepath.Join(t.TempDir(), "node.json"), testConfig(proxy, mirror, backend(t, 'a'))
	next := backend(t, 'b')
	free.Close()
	save(t, path, c)

	var log logBuffer
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ready, done := make(chan struct{}), make(chan error)
	go func() {
		done <- Run(ctx, Options{
			Path: path, Socket: path + ".sock", PodNetworkArgs: []string{"crash"},
			Log: slog.New(slog.NewTextHandler(&log, nil)), Ready: func() { close(ready) },
		})
	}()
	<-ready
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.String())
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	first := dial()
	if ask(t, first) != 'a' {
		t.Fatal("the proxy reached the wrong backend")
	}

	await(t, "the pod network is retried", func() bool { return log.count("exit status 3") >= 2 })
	squatter.Close()
	await(t, "the mirror gets its port", func() bool { return listens(mirror) })

	check(t, renameio.WriteFile(path, []byte("{"), 0o600))
	await(t, "the bad file is noticed", func() bool { return log.count("configuration ignored") == 1 })

	c.APIProxy.Backends, c.Mirror.Image = next, "sha256:2"
	save(t, path, c)
	await(t, "new connections reach the new backend", func() bool { return ask(t, dial()) == 'b' })

	c.Mirror = nil
	save(t, path, c)
	await(t, "the mirror stops", func() bool { return !listens(mirror) })
	if ask(t, first) != 'a' {
		t.Error("the first connection left its backend")
	}
	if starts := log.count("msg=starting"); starts != 3 {
		t.Errorf("services were started %d times, want 3", starts)
	}

	cancel()
	check(t, <-done)
	if listens(proxy) {
		t.Error("the proxy outlived Run")
	}
}
