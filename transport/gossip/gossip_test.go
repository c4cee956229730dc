package gossip

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var testKey = bytes.Repeat([]byte{7}, 32)

type agent struct {
	*Group
	address    netip.AddrPort
	memberList atomic.Value
	// leave returns once the agent has.
	leave func()
}

func config(id string) Config {
	return Config{
		ID: id, ClusterID: "cluster", Address: netip.MustParseAddrPort("127.0.0.1:0"), Key: testKey, Log: slog.New(slog.DiscardHandler),
	}
}

func start(t *testing.T, c Config, peers ...netip.AddrPort) *agent {
	t.Helper()
	a := &agent{}
	a.memberList.Store(peers)
	c.Peers = func() []netip.AddrPort { return a.memberList.Load().([]netip.AddrPort) }
	var err error
	if a.Group, err = Start(c); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	a.leave = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(a.leave)
	a.members.mu.Lock()
	defer a.members.mu.Unlock()
	a.address = a.members.addresses[c.ID]
	return a
}

func (a *agent) awaitView(t *testing.T, want map[string]Hint) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !maps.Equal(a.Alive(), want); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("alive = %v, want %v", a.Alive(), want)
		}
	}
}

func TestHintsSpreadAndLeaversVanish(t *testing.T) {
	a := start(t, config("a"))
	b := start(t, config("b"), a.address)
	c := start(t, config("c"), b.address)
	c.Publish(Hint{Image: "sha256:1"})
	a.awaitView(t, map[string]Hint{"a": {}, "b": {}, "c": {Image: "sha256:1"}})

	// memberlist would panic on this one.
	c.Publish(Hint{Image: strings.Repeat("x", 600)})
	if own := string(c.members.NodeMeta(0)); own != "sha256:1" {
		t.Errorf("an oversized hint left %.20q for memberlist", own)
	}
	a.awaitView(t, map[string]Hint{"a": {}, "b": {}, "c": {Image: "sha256:1"}})

	c.leave()
	c.Publish(Hint{})
	a.awaitView(t, map[string]Hint{"a": {}, "b": {}})
}

func TestReturningPeerIsJoinedAgain(t *testing.T) {
	a, b := start(t, config("a")), start(t, config("b"))
	a.memberList.Store([]netip.AddrPort{a.address, b.address})
	b.Publish(Hint{Image: "old"})
	a.awaitView(t, map[string]Hint{"a": {}, "b": {Image: "old"}})
	b.leave()
	a.awaitView(t, map[string]Hint{"a": {}})

	again := config("b")
	again.Address = b.address
	start(t, again).Publish(Hint{Image: "new"})
	a.awaitView(t, map[string]Hint{"a": {}, "b": {Image: "new"}})
}

func TestStrangersCannotJoin(t *testing.T) {
	a := start(t, config("a"))
	otherKey, otherCluster := config("other key"), config("other cluster")
	otherKey.Key = bytes.Repeat([]byte{8}, 32)
	otherCluster.ClusterID = "other"
	for _, c := range []Config{otherKey, otherCluster} {
		if _, err := start(t, c).list.Join([]string{a.address.String()}); err == nil {
			t.Errorf("%s joined", c.ID)
		}
	}
	a.awaitView(t, map[string]Hint{"a": {}})
}

func TestStartRefusesUnsafeSettings(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"key":        func(c *Config) { c.Key = nil },
		"cluster ID": func(c *Config) { c.ClusterID = "" },
		"address":    func(c *Config) { c.Address = netip.AddrPort{} },
	} {
		c := config("a")
		c.Peers = func() []netip.AddrPort { return nil }
		spoil(&c)
		if _, err := Start(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one about the %s", err, want)
		}
	}
}
