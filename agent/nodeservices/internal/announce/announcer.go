// Package announce has exactly one host answer ARP and NDP for each floating address.
//
// The hosts elect it on the network itself, much as in VRRP: a holder broadcasts a heartbeat, and the others claim the address when
// that stops. So neither the API nor etcd is needed, and hosts that hold nothing send nothing. The address is on no interface:
// a process that hangs stops answering, and nothing can take the address for the host's own.
package announce

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// networksInterval is how soon a new address or link of the host's is noticed.
const networksInterval = 5 * time.Second

// Announcer is safe for concurrent use, with one Run at a time.
type Announcer struct {
	log *slog.Logger

	mu sync.Mutex
	// offers is by the name of the service that makes them.
	offers    map[string]map[netip.Addr]Offer
	self      sender
	networks  Networks
	elections map[place]*election
	sockets   inUse[socketKey, *socket]
	groups    inUse[place, io.Closer]
	lastBeat  time.Time
	failure   error
}

// place is an address on a link. The link's hardware address is part of it, since the neighbours must learn a new one.
type place struct {
	link    linkKey
	address netip.Addr
}

type linkKey struct {
	index           int
	hardwareAddress string
}

func keyOf(link *net.Interface) linkKey { return linkKey{link.Index, string(link.HardwareAddr)} }

type socketKey struct {
	link      linkKey
	etherType int
}

// New returns an announcer with no offers.
func New(log *slog.Logger) *Announcer {
	return &Announcer{
		log: log, offers: map[string]map[netip.Addr]Offer{}, elections: map[place]*election{},
		sockets: newInUse[socketKey, *socket](), groups: newInUse[place, io.Closer](),
	}
}

// Offer replaces a service's offers. An address that is left out is dropped at once; one whose priority is zero is handed over.
func (a *Announcer) Offer(service string, offers map[netip.Addr]Offer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offers[service] = offers
}

// State is how an address stands on this host.
type State struct {
	Role   Role
	OnLink bool
	// Stranger is the hardware address of a machine that has the address, and takes no part in the election.
	Stranger string
}

// State knows only of addresses that are offered, with any priority.
func (a *Announcer) State(address netip.Addr) State {
	a.mu.Lock()
	defer a.mu.Unlock()
	link := a.networks.linkOf(address)
	if link == nil {
		return State{}
	}
	if owner := a.networks.owner(address); owner != nil {
		return State{OnLink: true, Stranger: owner.HardwareAddr.String()}
	}
	e := cmp.Or(a.elections[place{keyOf(link), address}], &election{})
	return State{Role: e.role, OnLink: true, Stranger: e.stranger}
}

// Networks are the host's, as Run last found them.
func (a *Announcer) Networks() Networks {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.networks
}

// Err is why some offer cannot be announced at present.
func (a *Announcer) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failure
}

// Run takes part in the elections until ctx ends, and then hands over what this host holds. That takes up to HandOver.
func (a *Announcer) Run(ctx context.Context, clusterID, nodeName string) {
	a.mu.Lock()
	a.self = sender{digest([]byte(clusterID)), digest([]byte(nodeName))}
	a.mu.Unlock()
	defer a.close()
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var looked time.Time
	for ; ; <-ticker.C {
		if time.Since(looked) >= networksInterval && a.findNetworks() {
			looked = time.Now()
		}
		leaving := ctx.Err() != nil
		if busy := a.tick(time.Now(), leaving); leaving && !busy {
			return
		}
	}
}

// findNetworks keeps the last ones when it fails, as it may while addresses change.
func (a *Announcer) findNetworks() bool {
	networks, err := FindNetworks()
	if err != nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.networks = networks
	return true
}

func (a *Announcer) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.elections)
	a.sockets.sweep()
	a.groups.sweep()
}

// heartbeat is what this host has to say on one link.
type heartbeat struct {
	statements []statement
	urgent     bool
}

// tick moves every election on, and reports whether this host had anything to say.
func (a *Announcer) tick(now time.Time, leaving bool) (busy bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, s := range a.sockets.open {
		if s.broken.Load() {
			a.sockets.close(key)
		}
	}
	var failure error
	going, beats := map[place]*election{}, map[*socket]*heartbeat{}
	for address, offer := range a.allOffers(leaving) {
		link := a.networks.linkOf(address)
		if link == nil || a.networks.owner(address) != nil {
			continue
		}
		at := place{keyOf(link), address}
		e := a.elections[at]
		if e == nil {
			e = newElection(a.self.Host, address)
		}
		e.setOffer(offer, now)
		if err := a.advance(e, link, now, beats); err != nil {
			failure = err
			continue
		}
		going[at] = e
	}
	a.replaceElections(going)
	a.beat(beats, now)
	a.sockets.sweep()
	a.groups.sweep()
	if failure != nil && a.failure == nil {
		a.log.Error("addresses cannot be announced", "error", failure)
	}
	a.failure = failure
	return len(beats) > 0
}

func (a *Announcer) allOffers(leaving bool) map[netip.Addr]Offer {
	all := map[netip.Addr]Offer{}
	for _, service := range slices.Sorted(maps.Keys(a.offers)) {
		for address, offer := range a.offers[service] {
			if leaving || offer.Priority == 0 {
				offer = Offer{}
			}
			all[address] = offer
		}
	}
	return all
}

// advance ticks one election, sends its ARP or NDP, and adds its statement to the link's heartbeat.
func (a *Announcer) advance(e *election, link *net.Interface, now time.Time, beats map[*socket]*heartbeat) error {
	peers, err := a.socket(link, heartbeatType, func(_ *socket, payload []byte, _ net.HardwareAddr) { a.hearHeartbeat(link, payload) })
	if err != nil {
		return err
	}
	before := e.role
	send := e.tick(now)
	a.logChange(e, before)
	if send.statement.Role == Standby {
		return nil
	}
	// A standby reads no ARP, of which a large network has much.
	p := protocolOf(e.address)
	neighbours, err := a.socket(link, p.etherType(), func(s *socket, payload []byte, from net.HardwareAddr) {
		s.send(a.hearNeighbour(link, p.parse(payload, from)))
	})
	if err == nil && e.address.Is6() {
		_, err = a.groups.get(place{keyOf(link), e.address}, func() (io.Closer, error) { return joinSolicitations(link, e.address) })
	}
	if err != nil {
		return err
	}
	if send.probe {
		neighbours.send(p.probe(link.HardwareAddr, e.address))
	}
	if send.announce {
		neighbours.send(p.announce(link.HardwareAddr, e.address))
	}
	beat := cmp.Or(beats[peers], &heartbeat{})
	beat.statements, beat.urgent = append(beat.statements, send.statement), beat.urgent || send.urgent
	beats[peers] = beat
	return nil
}

func (a *Announcer) socket(link *net.Interface, etherType int, receive func(*socket, []byte, net.HardwareAddr)) (*socket, error) {
	return a.sockets.get(socketKey{keyOf(link), etherType}, func() (*socket, error) { return openSocket(link, etherType, receive) })
}

func (a *Announcer) replaceElections(going map[place]*election) {
	for at, e := range a.elections {
		if before := e.role; going[at] == nil {
			e.role = Standby
			a.logChange(e, before)
		}
	}
	a.elections = going
}

func (a *Announcer) beat(beats map[*socket]*heartbeat, now time.Time) {
	due := now.Sub(a.lastBeat) > beatInterval-tickInterval/2
	if due {
		a.lastBeat = now
	}
	for peers, beat := range beats {
		if due || beat.urgent {
			peers.send(encodeHeartbeats(a.self, beat.statements))
		}
	}
}

func (a *Announcer) logChange(e *election, before Role) {
	switch {
	case e.role == Holding && before != Holding:
		a.log.Info("holding", "address", e.address)
	case e.role != Holding && before == Holding:
		a.log.Info("released", "address", e.address)
	}
}

func (a *Announcer) hearHeartbeat(link *net.Interface, payload []byte) {
	from, statements := decodeHeartbeat(payload)
	a.mu.Lock()
	defer a.mu.Unlock()
	// To this cluster, another's hosts are strangers.
	if from.Cluster != a.self.Cluster || from.Host == a.self.Host {
		return
	}
	for _, s := range statements {
		if e := a.elections[place{keyOf(link), netip.AddrFrom16(s.Address).Unmap()}]; e != nil {
			before := e.role
			e.hear(from.Host, s, time.Now())
			a.logChange(e, before)
		}
	}
}

// hearNeighbour gives the answer to send, if any.
func (a *Announcer) hearNeighbour(link *net.Interface, m message) []frame {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.elections[place{keyOf(link), m.from}]; e != nil {
		e.seeInUse(m.sender.String(), time.Now())
	}
	if e := a.elections[place{keyOf(link), m.wanted}]; e != nil && e.role == Holding {
		return protocolOf(m.wanted).answer(link.HardwareAddr, m)
	}
	return nil
}
