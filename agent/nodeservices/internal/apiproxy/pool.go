package apiproxy

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// health is the outcome of a probe, best first.
type health int

const (
	ready health = iota
	// unready: the server says that it is starting or failing, and may yet serve.
	unready
	// mute: the port is open, and no answer of an API server comes. One that waits for its etcd is like this.
	mute
	// unreachable: not even the host's kernel takes a connection.
	unreachable
)

// missesToEvict is how many probes in a row must find a backend unreachable.
const missesToEvict = 3

// backend's fields, but for address, are guarded by the pool's lock.
type backend struct {
	address netip.AddrPort
	listed  bool
	health  health
	misses  int
	// unreadySince is the first of the current run of failed probes.
	unreadySince time.Time
	// overdue means that this run has outlasted the wait limit.
	overdue bool
	// lacksEtcd is what the server last said of itself.
	lacksEtcd bool
	hangUps   map[*func()]struct{}
}

// pool knows the backends, their health and their connections.
type pool struct {
	log      *slog.Logger
	mu       sync.Mutex
	backends map[netip.AddrPort]*backend
	local    netip.AddrPort
	caCert   string
}

func newPool(log *slog.Logger) *pool {
	return &pool{log: log, backends: map[netip.AddrPort]*backend{}}
}

func (p *pool) set(c Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.local, p.caCert = c.Local, c.CACert
	for _, b := range p.backends {
		b.listed = false
	}
	for _, address := range append([]netip.AddrPort{c.Local}, c.Backends...) {
		if !address.IsValid() {
			continue
		}
		if p.backends[address] == nil {
			p.backends[address] = &backend{address: address, health: mute, hangUps: map[*func()]struct{}{}}
		}
		p.backends[address].listed = true
	}
}

// watched gives what to probe: the listed backends and those still in use. It
// forgets the others.
func (p *pool) watched() (backends []*backend, caCert string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.backends, func(_ netip.AddrPort, b *backend) bool { return !b.listed && len(b.hangUps) == 0 })
	return slices.Collect(maps.Values(p.backends)), p.caCert
}

// shunned reports whether a master is better off with no API server than with b.
//
// A server without etcd holds each request for a minute, and a kubelet that has just started mounts no volume
// while it waits for one. So it would not start the etcd that the server lacks. The master's own server gets
// the benefit of the doubt, since it may be starting or only slow, and may be the only one.
func (p *pool) shunned(b *backend) bool {
	switch {
	case !p.local.IsValid() || p.caCert == "":
		return false
	case b.address == p.local:
		return b.lacksEtcd && b.overdue
	}
	return b.lacksEtcd || b.health >= mute
}

// candidates orders the usable backends for a new connection: by health, then
// the local one, then the least used. Ties fall at random, so that hosts differ.
func (p *pool) candidates() []*backend {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := slices.DeleteFunc(slices.Collect(maps.Values(p.backends)), func(b *backend) bool { return !b.listed || p.shunned(b) })
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	load := func(b *backend) int {
		if b.address == p.local {
			return -1
		}
		return len(b.hangUps)
	}
	slices.SortStableFunc(list, func(a, b *backend) int {
		return cmp.Or(cmp.Compare(a.health, b.health), cmp.Compare(load(a), load(b)))
	})
	return list
}

// track has hangUp called if b is evicted before forget is.
func (p *pool) track(b *backend, hangUp func()) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.hangUps[&hangUp] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(b.hangUps, &hangUp)
	}
}

// record notes a probe's outcome.
//
// Clients of a host that lost power would wait for minutes, so their connections
// are closed after a few misses. A server that is only slow is given more time. While
// there is nowhere better to go, only the connections to a shunned server are closed.
func (p *pool) record(b *backend, h health, cause error, now time.Time, waitLimit time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case h == ready && b.health != ready:
		p.log.Info("API server is ready", "backend", b.address)
	case h != ready && (b.health != h || b.unreadySince.IsZero()):
		p.log.Warn("API server is not ready", "backend", b.address, "error", cause)
	}
	b.health = h
	b.misses++
	if h != unreachable {
		b.misses = 0
	}
	if h == ready {
		b.unreadySince = time.Time{}
	} else if b.unreadySince.IsZero() {
		b.unreadySince = now
	}
	b.overdue = h != ready && now.Sub(b.unreadySince) >= waitLimit
	if h != mute {
		b.lacksEtcd = errors.Is(cause, errNoEtcd)
	}
	anyReady := false
	for _, other := range p.backends {
		anyReady = anyReady || (other.listed && other.health == ready)
	}
	lost := b.misses >= missesToEvict || b.overdue
	if lost && (anyReady || p.shunned(b)) && len(b.hangUps) > 0 {
		p.log.Warn("closing connections so that clients move to another API server", "backend", b.address, "connections", len(b.hangUps))
		for hangUp := range b.hangUps {
			(*hangUp)()
		}
		clear(b.hangUps)
	}
}
