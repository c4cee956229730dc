package vip

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
)

var address = netip.MustParseAddr("192.0.2.10")

// master stands in for the announcer, the kernel and the API server.
type master struct {
	sync.Mutex
	health  health
	role    announce.Role
	offers  map[netip.Addr]announce.Offer
	rules   string
	refusal error
}

func (m *master) with(work func()) {
	m.Lock()
	defer m.Unlock()
	work()
}

func (m *master) Offer(_ string, offers map[netip.Addr]announce.Offer) {
	m.with(func() { m.offers = offers })
}

func (m *master) State(netip.Addr) (state announce.State) {
	m.with(func() { state = announce.State{Role: m.role, OnLink: true} })
	return state
}

func (m *master) write(translate bool) (err error) {
	m.with(func() { m.rules, err = map[bool]string{false: "empty", true: "translating"}[translate], m.refusal })
	return err
}

func (m *master) inPlace() (yes bool) {
	m.with(func() { yes = m.rules == "translating" })
	return yes
}

func (m *master) remove() { m.with(func() { m.rules = "" }) }

func (m *master) probe(context.Context) (h health) {
	m.with(func() { h = m.health })
	return h
}

func TestTheOfferFollowsTheServerAndTheRuleFollowsTheElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &master{}
		k := &Keeper{Announcer: m}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { _ = k.run(ctx, address, m, m.probe) }()
		after := func(what string, change func(), priority uint8, rules, problem string) {
			t.Helper()
			m.with(change)
			time.Sleep(2 * time.Second)
			holds, said := k.Report(address)
			m.with(func() {
				if m.offers[address].Priority != priority || m.rules != rules || !strings.Contains(said, problem) || (holds && problem != "") {
					t.Errorf("%s: it offers %+v, the rules are %q, and it says %t, %q", what, m.offers[address], m.rules, holds, said)
				}
			})
		}
		after("no server", func() {}, 0, "empty", "does not answer")
		after("an old certificate", func() { m.health = unnamed }, 0, "empty", "certificate")
		after("a claim", func() { m.health, m.role = ready, announce.Claiming }, announce.Fit, "translating", "")
		after("a flush", func() { m.role, m.rules = announce.Holding, "" }, announce.Fit, "translating", "")
		after("etcd is slow", func() { m.health = unready }, 1, "translating", "not ready")

		after("etcd is back", func() { m.health = ready }, announce.Fit, "translating", "")
		began := time.Now()
		k.StandAside(ctx, true)
		k.StandAside(ctx, true)
		if waited := time.Since(began); waited != asideWait {
			t.Errorf("a lone master waited %s to be relieved", waited)
		}
		after("it is relieved", func() { m.role = announce.Standby }, 2, "empty", "")
		time.Sleep(asideFor)
		after("its agent has stopped", func() {}, announce.Fit, "empty", "")

		after("it holds again", func() { m.role = announce.Holding }, announce.Fit, "translating", "")
		after("a stop, while it holds", stop, 0, "translating", "")
		after("a stop, once it is relieved", func() { m.role = announce.Standby }, 0, "", "")
	})
}

func TestAKernelThatCannotTranslateOffersNothing(t *testing.T) {
	m := &master{health: ready, refusal: errors.New("no nat")}
	k := &Keeper{Announcer: m}
	err := k.run(t.Context(), address, m, m.probe)
	if _, problem := k.Report(address); err == nil || problem != "no nat" || m.offers != nil {
		t.Errorf("got %v and %q, and it offers %v", err, problem, m.offers)
	}
}

func TestTheProbeJudgesAsAClientOfTheVIPWould(t *testing.T) {
	for status, want := range map[int]health{http.StatusOK: ready, http.StatusUnauthorized: ready, http.StatusInternalServerError: unready} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		server.TLS, server.Config.ErrorLog = &tls.Config{MinVersion: tls.VersionTLS12}, log.New(io.Discard, "", 0)
		server.StartTLS()
		api := netip.MustParseAddrPort(server.Listener.Addr().String())
		ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		judged := func(vip netip.Addr, want health) {
			c := Config{VIP: vip, API: api, CACert: ca}
			transport := newTransport(c)
			transport.TLSHandshakeTimeout = 0
			defer transport.CloseIdleConnections()
			if got := probe(t.Context(), transport, c); got != want {
				t.Errorf("with %d, for %s: %d, want %d", status, vip, got, want)
			}
		}
		// The test server's certificate names loopback.
		judged(api.Addr(), want)
		judged(address, unnamed)
		server.Close()
		judged(api.Addr(), down)
	}
}
