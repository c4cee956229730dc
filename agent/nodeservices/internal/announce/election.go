package announce

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"net/netip"
	"time"
)

const (
	tickInterval = 200 * time.Millisecond
	beatInterval = time.Second
	// silence is how long a holder may go unheard.
	silence = 4 * time.Second
	// spread staggers the hosts' claims, so that of thousands only the first few are ever sent.
	spread = time.Second
	// repeats is how often a claim, an announcement or a farewell is sent, as frames get lost.
	repeats = 3
	// HandOver is how long a host that can serve no more goes on answering, unless another takes the address sooner.
	HandOver = 3 * time.Second
	// reminderInterval separates the announcements that set right a neighbour who missed the first.
	reminderInterval = time.Minute
	// strangerInterval separates the claims to an address for which another machine answers.
	strangerInterval = 10 * time.Second
)

// Fit is the priority of a host with nothing wrong.
const Fit = math.MaxUint8

// Offer says how well this host would serve an address.
type Offer struct {
	// Priority is zero if it cannot. A holder keeps the address from all but a higher priority.
	Priority uint8
	// Patience is how long a host of a higher priority is to wait before it takes the address from this one, in whole seconds.
	Patience time.Duration
}

// Role is a host's part in the election for an address.
type Role uint8

// The roles. They are sent in heartbeats, so they never change.
const (
	Standby Role = iota
	Claiming
	Holding
	// yielded is only ever said: the host has held the address, and neighbours may still believe so.
	yielded
)

// statement is what a heartbeat says of one address.
type statement struct {
	Address  [16]byte
	Role     Role
	Priority uint8
	// Patience is in seconds.
	Patience uint8
	// Term counts the holders. Of two that are equally fit, it lets the newer one stay.
	Term uint32
}

// election is one host's view of who holds one address. It does no I/O, and reads no clock.
type election struct {
	address netip.Addr
	rank    uint64
	offer   Offer
	role    Role
	term    uint32

	// A standby claims the address when the holder has lost its right to it, at due, unless it is postponed for another's claim.
	due, postponed time.Time
	// holderHeard is the last heartbeat of another holder, who has been less fit than this host since holderWorse.
	holderHeard, holderWorse time.Time
	// unfit is since when this host has offered nothing.
	unfit time.Time
	// stranger is the hardware address of a machine that answers for the address, and sends no heartbeat.
	stranger string

	// These count what is left to send.
	claims, announcements, farewells int
	nextAnnouncement                 time.Time
	// urgent means that the next heartbeat is not to wait.
	urgent bool
}

// rankOf orders the hosts, differently for each address.
func rankOf(host uint64, address netip.Addr) uint64 {
	return digest(binary.BigEndian.AppendUint64(address.AsSlice(), host))
}

func digest(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

func newElection(host uint64, address netip.Addr) *election {
	return &election{address: address, rank: rankOf(host, address)}
}

// delay is this host's place in the queue for a vacant address. Those that are fit go first.
func (e *election) delay() time.Duration {
	delay := time.Duration(e.rank % uint64(spread))
	if e.offer.Priority != Fit {
		delay += spread
	}
	return delay
}

func (e *election) setOffer(offer Offer, now time.Time) {
	before := e.offer
	e.offer, e.urgent = offer, e.urgent || offer != before
	if before.Priority == 0 && offer.Priority > 0 {
		e.postpone(now)
	}
	if before.Priority > 0 && offer.Priority == 0 {
		e.unfit = now
	}
}

func (e *election) postpone(until time.Time) {
	if until = until.Add(e.delay()); until.After(e.postponed) {
		e.postponed = until
	}
}

// sending is what an election has to send at a tick.
type sending struct {
	// statement has the role Standby if there is nothing to say. urgent means that it is not to wait for the next heartbeat.
	statement statement
	urgent    bool
	// probe asks whether any machine has the address, and announce tells the neighbours that this host does.
	probe, announce bool
}

func (e *election) tick(now time.Time) (send sending) {
	fit := e.offer.Priority > 0
	switch {
	case e.role == Standby && fit && !now.Before(e.due) && !now.Before(e.postponed):
		e.role, e.claims = Claiming, repeats
	case e.role == Claiming && !fit:
		e.role = Standby
	case e.role == Claiming && e.claims == 0:
		e.role, e.term, e.stranger, e.holderWorse = Holding, e.term+1, "", time.Time{}
		e.reannounce(now)
	case e.role == Holding && !fit && now.Sub(e.unfit) >= HandOver:
		e.role = Standby
	}
	send.statement = statement{
		Address: e.address.As16(), Role: e.role, Priority: e.offer.Priority, Patience: uint8(e.offer.Patience / time.Second), Term: e.term,
	}
	switch {
	case e.role == Claiming:
		e.claims--
		// A holder that is being relieved would answer the probe.
		send.urgent, send.probe = true, now.Sub(e.holderHeard) >= silence
	case e.role == Holding:
		send.urgent, send.announce = e.urgent, e.announcementDue(now)
	case e.farewells > 0:
		e.farewells--
		send.urgent, send.statement.Role = true, yielded
	}
	e.urgent = false
	return send
}

func (e *election) reannounce(now time.Time) {
	e.announcements, e.nextAnnouncement, e.urgent = repeats, now, true
}

func (e *election) announcementDue(now time.Time) bool {
	if now.Before(e.nextAnnouncement) {
		return false
	}
	e.announcements = max(0, e.announcements-1)
	e.nextAnnouncement = now.Add(reminderInterval)
	if e.announcements > 0 {
		e.nextAnnouncement = now.Add(beatInterval)
	}
	return true
}

// hear takes another host's statement.
func (e *election) hear(host uint64, s statement, now time.Time) {
	if e.role == Holding && s.Role == Claiming {
		e.urgent = true
		return
	}
	if e.role == Holding && (s.Role == yielded || !e.losesTo(host, s)) {
		// The neighbours of the other holder must learn of this one.
		e.reannounce(now)
		return
	}
	if e.role == Holding {
		e.role, e.farewells = Standby, repeats
	}
	switch {
	case s.Role == Holding:
		e.followHolder(s, now)
	case s.Role == Claiming && (e.role == Standby || e.losesTo(host, s)):
		e.role = Standby
		e.postpone(now.Add(beatInterval))
	}
}

// losesTo settles it between two holders, or two claimants. Both come to the same result.
func (e *election) losesTo(host uint64, s statement) bool {
	order := cmp.Or(cmp.Compare(e.offer.Priority, s.Priority), cmp.Compare(e.term, s.Term), cmp.Compare(e.rank, rankOf(host, e.address)))
	return order < 0
}

func (e *election) followHolder(holder statement, now time.Time) {
	if holder.Priority >= e.offer.Priority || now.Sub(e.holderHeard) >= silence {
		e.holderWorse = time.Time{}
	}
	// The machine that answered was this holder.
	if e.stranger != "" {
		e.postponed = time.Time{}
	}
	e.term, e.holderHeard, e.stranger = max(e.term, holder.Term), now, ""
	vacant := now.Add(silence)
	if holder.Priority < e.offer.Priority {
		e.holderWorse = cmp.Or(e.holderWorse, now)
		if relief := e.holderWorse.Add(time.Duration(holder.Patience) * time.Second); relief.Before(vacant) {
			vacant = relief
		}
	}
	e.due = vacant.Add(e.delay())
	if e.due.After(now) {
		e.role = Standby
	}
}

// seeInUse takes an ARP or NDP message from a machine that has the address.
func (e *election) seeInUse(hardwareAddress string, now time.Time) {
	if e.role == Claiming && now.Sub(e.holderHeard) >= silence {
		e.role, e.stranger = Standby, hardwareAddress
		e.postpone(now.Add(strangerInterval))
	}
}
