package apiproxy

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

var quiet = slog.New(slog.DiscardHandler)

type identity struct {
	cert tls.Certificate
	pem  string
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"kubernetes"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return identity{
		tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
	}
}

// apiServer answers /readyz with status, or never when that is zero, and
// anything else with its name.
type apiServer struct {
	*httptest.Server
	address netip.AddrPort
	status  atomic.Int64
	// lacksEtcd makes /readyz name the checks that fail without etcd.
	lacksEtcd atomic.Bool
}

func newAPIServer(t *testing.T, id identity, name string, status int64) *apiServer {
	s := &apiServer{}
	s.status.Store(status)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			fmt.Fprint(w, name)
		} else if status := s.status.Load(); status != 0 {
			w.WriteHeader(int(status))
			if s.lacksEtcd.Load() {
				fmt.Fprint(w, "[+]ping ok\n[-]etcd failed: reason withheld\n[-]etcd-readiness failed: reason withheld\nreadyz check failed\n")
			}
		} else {
			<-r.Context().Done()
		}
	}))
	s.TLS = &tls.Config{Certificates: []tls.Certificate{id.cert}}
	s.Config.ErrorLog = slog.NewLogLogger(quiet.Handler(), slog.LevelInfo)
	s.StartTLS()
	t.Cleanup(s.Close)
	s.address = netip.MustParseAddrPort(s.Listener.Addr().String())
	return s
}

type fixture struct {
	*Proxy
	t       *testing.T
	id      identity
	address string
}

func start(t *testing.T) fixture {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f := fixture{Proxy: New(quiet), t: t, id: newIdentity(t), address: l.Addr().String()}
	f.timing.rest, f.timing.interval, f.timing.waitLimit = 20*time.Millisecond, 20*time.Millisecond, time.Hour
	done := make(chan error)
	go func() { done <- f.Serve(t.Context(), l) }()
	t.Cleanup(func() { <-done })
	return f
}

func (f fixture) await(s *apiServer, want health) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		f.pool.mu.Lock()
		got := f.pool.backends[s.address].health
		f.pool.mu.Unlock()
		if got == want {
			return
		}
	}
	f.t.Fatalf("%s never reached health %d", s.address, want)
}

// connect opens one connection through the proxy, and checks who is behind it.
func (f fixture) connect(want string) *tls.Conn {
	f.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(f.id.pem))
	conn, err := tls.Dial("tcp", f.address, &tls.Config{RootCAs: roots, ServerName: "kubernetes"})
	check(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if got := ask(f.t, conn); want != "" && got != want {
		f.t.Fatalf("reached %q, want %q", got, want)
	}
	return conn
}

func ask(t *testing.T, conn net.Conn) string {
	t.Helper()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: kubernetes\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer resp.Body.Close()
	name, err := io.ReadAll(resp.Body)
	check(t, err)
	return string(name)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocalIsPreferredWhileReady(t *testing.T) {
	f := start(t)
	local, other := newAPIServer(t, f.id, "local", 200), newAPIServer(t, f.id, "other", 401)
	f.SetTargets(Config{Backends: []netip.AddrPort{other.address}, Local: local.address, CACert: f.id.pem})
	f.await(local, ready)
	f.await(other, ready)
	first := f.connect("local")
	f.connect("local")

	local.status.Store(500)
	f.await(local, unready)
	f.connect("other")
	if got := ask(t, first); got != "local" {
		t.Errorf("the open connection reached %q", got)
	}
	local.status.Store(403)
	f.await(local, ready)
	f.connect("local")
}

func TestConnectionsSpreadAndSurviveNewTargets(t *testing.T) {
	f := start(t)
	a, b, c := newAPIServer(t, f.id, "a", 200), newAPIServer(t, f.id, "b", 200), newAPIServer(t, f.id, "c", 200)
	f.SetTargets(Config{Backends: []netip.AddrPort{a.address, b.address}, CACert: f.id.pem})
	f.await(a, ready)
	f.await(b, ready)
	one, two := f.connect(""), f.connect("")
	f.SetTargets(Config{Backends: []netip.AddrPort{c.address}, CACert: f.id.pem})
	f.await(c, ready)
	f.connect("c")
	if got := ask(t, one) + ask(t, two); got != "ab" && got != "ba" {
		t.Errorf("the open connections reached %q, want one each", got)
	}
}

func TestEveryBackendIsTriedWhenNoneIsKnownReady(t *testing.T) {
	f := start(t)
	dead, live := newAPIServer(t, f.id, "dead", 200), newAPIServer(t, f.id, "live", 500)
	dead.Close()
	f.SetTargets(Config{Backends: []netip.AddrPort{live.address}, Local: dead.address})
	f.connect("live")
}

func TestAStartingServerIsPreferredToAMuteLocalOne(t *testing.T) {
	f := start(t)
	local, other := newAPIServer(t, f.id, "local", 0), newAPIServer(t, f.id, "other", 500)
	f.SetTargets(Config{Backends: []netip.AddrPort{other.address}, Local: local.address, CACert: f.id.pem})
	f.await(other, unready)
	f.connect("other")
}

// wantTurnedAway fails if a new connection reaches any server.
func (f fixture) wantTurnedAway() {
	f.t.Helper()
	conn, err := tls.Dial("tcp", f.address, &tls.Config{InsecureSkipVerify: true})
	if err == nil {
		defer conn.Close()
		f.t.Fatalf("a connection reached %q", ask(f.t, conn))
	}
}

func TestARestartedMasterIsKeptFromServersThatWouldHangItsKubelet(t *testing.T) {
	f := start(t)
	local, survivor, silent := newAPIServer(t, f.id, "local", 200), newAPIServer(t, f.id, "survivor", 500), newAPIServer(t, f.id, "silent", 0)
	local.Close()
	survivor.lacksEtcd.Store(true)
	f.SetTargets(Config{Backends: []netip.AddrPort{survivor.address, silent.address}, Local: local.address, CACert: f.id.pem})
	f.wantTurnedAway()
	f.await(survivor, unready)
	f.wantTurnedAway()

	survivor.status.Store(200)
	f.await(survivor, ready)
	f.connect("survivor")
}

func TestAWorkerTakesAnyServer(t *testing.T) {
	f := start(t)
	survivor := newAPIServer(t, f.id, "survivor", 500)
	survivor.lacksEtcd.Store(true)
	f.SetTargets(Config{Backends: []netip.AddrPort{survivor.address}, CACert: f.id.pem})
	f.await(survivor, unready)
	f.connect("survivor")
}

func TestAMasterLeavesAServerThatStaysWithoutEtcd(t *testing.T) {
	const waitLimit = 5 * time.Second
	local, other := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2")
	for name, c := range map[string]struct {
		server       netip.AddrPort
		health       health
		cause        error
		seconds      int
		offered, cut bool
	}{
		"its own, with a slow etcd":   {local, unready, errNoEtcd, 4, true, false},
		"its own, with no etcd":       {local, unready, errNoEtcd, 5, false, true},
		"its own, starting":           {local, mute, nil, 60, true, false},
		"its own, for another reason": {local, unready, errNotReady, 60, true, false},
		"another, with a slow etcd":   {other, unready, errNoEtcd, 4, false, false},
		"another, with no etcd":       {other, unready, errNoEtcd, 5, false, true},
		"another, silent":             {other, mute, nil, 5, false, true},
		"another, for another reason": {other, unready, errNotReady, 60, true, false},
	} {
		p, now, cut := newPool(quiet), time.Now(), false
		p.set(Config{Backends: []netip.AddrPort{other}, Local: local, CACert: "set"})
		b := p.backends[c.server]
		p.track(b, func() { cut = true })
		for i := range c.seconds + 1 {
			p.record(b, c.health, c.cause, now.Add(time.Duration(i)*time.Second), waitLimit)
		}
		if offered := slices.Contains(p.candidates(), b); offered != c.offered || cut != c.cut {
			t.Errorf("%s: offered = %t, cut = %t", name, offered, cut)
		}
	}
}

func TestClientsAreMovedOffAnUnreachableBackend(t *testing.T) {
	f := start(t)
	a, b := newAPIServer(t, f.id, "a", 200), newAPIServer(t, f.id, "b", 200)
	f.SetTargets(Config{Backends: []netip.AddrPort{b.address}, Local: a.address, CACert: f.id.pem})
	f.await(a, ready)
	conn := f.connect("a")
	// As after a power cut: open connections are silent, and new ones fail.
	a.status.Store(0)
	a.Listener.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("read = %v, want the connection closed", err)
	}
	f.connect("b")
}

func TestAStrangerAndAStarvedServerAreMute(t *testing.T) {
	id := newIdentity(t)
	probe := func(s *apiServer, answer time.Duration) (health, error) {
		p := New(quiet)
		p.timing.interval, p.timing.answer = 100*time.Millisecond, answer
		transport := p.transport(s.address, id.pem)
		defer transport.CloseIdleConnections()
		return p.probe(t.Context(), transport, s.address)
	}
	h, err := probe(newAPIServer(t, newIdentity(t), "", 200), time.Minute)
	if h != mute || !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("another cluster's server: health %d (%v)", h, err)
	}
	if h, err := probe(newAPIServer(t, id, "", 0), 500*time.Millisecond); h != mute {
		t.Errorf("a starved server: health %d (%v)", h, err)
	}
}

func TestEvictionPolicy(t *testing.T) {
	const waitLimit = 5 * time.Second
	for name, c := range map[string]struct {
		other   health
		probes  []health // one a second
		evicted bool
	}{
		"powered off":         {ready, []health{unreachable, unreachable, unreachable}, true},
		"nowhere to go":       {unready, []health{unreachable, unreachable, unreachable, unreachable}, false},
		"lost packets":        {ready, []health{unreachable, unreachable, ready, unreachable, unreachable}, false},
		"starved, but living": {ready, []health{unready, unready, unready, unready, ready, unready, unready, unready}, false},
		"hung":                {ready, []health{unready, unready, unready, unready, unready, unready}, true},
	} {
		a, b := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2")
		p, now, evicted := newPool(quiet), time.Now(), false
		p.set(Config{Backends: []netip.AddrPort{a, b}})
		p.track(p.backends[a], func() { evicted = true })
		p.record(p.backends[b], c.other, nil, now, waitLimit)
		for i, h := range c.probes {
			p.record(p.backends[a], h, nil, now.Add(time.Duration(i)*time.Second), waitLimit)
		}
		if evicted != c.evicted {
			t.Errorf("%s: evicted = %t", name, evicted)
		}
	}
}
