package announce

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"
)

var (
	floater = netip.MustParseAddr("192.0.2.10")
	fit     = Offer{Priority: Fit, Patience: 15 * time.Second}
)

// segment is hosts on one network, in virtual time. Each ticks at its own instant, and a frame arrives at once.
type segment struct {
	*testing.T
	hosts []*member
	now   time.Time
	// loss is the share of frames that a host misses.
	loss   float64
	random *rand.Rand
	frames int
	// announced is the host that a neighbour on side 0 believes in.
	announced *member
	stranger  bool
}

type member struct {
	*election
	id      uint64
	side    int
	dead    bool
	spokeAt time.Time
}

func newSegment(t *testing.T, hosts int, seed uint64) *segment {
	s := &segment{T: t, now: time.Unix(1e9, 0), random: rand.New(rand.NewPCG(seed, 0))}
	for range hosts {
		s.add(fit)
	}
	return s
}

func (s *segment) add(offer Offer) *member {
	m := &member{id: s.random.Uint64()}
	m.election = newElection(m.id, floater)
	m.setOffer(offer, s.now)
	s.hosts = append(s.hosts, m)
	return m
}

func (s *segment) step() {
	for _, m := range s.hosts {
		s.now = s.now.Add(tickInterval / time.Duration(len(s.hosts)))
		if !m.dead {
			s.deliver(m, m.tick(s.now))
		}
	}
}

func (s *segment) deliver(from *member, send sending) {
	if send.announce && from.side == 0 {
		s.announced = from
	}
	if send.probe && s.stranger {
		from.seeInUse("02:00:00:00:00:99", s.now)
	}
	if send.statement.Role == Standby || (!send.urgent && s.now.Sub(from.spokeAt) < beatInterval-tickInterval/2) {
		return
	}
	from.spokeAt = s.now
	s.frames++
	for _, to := range s.hosts {
		if to == from || to.dead || to.side != from.side || s.random.Float64() < s.loss {
			continue
		}
		to.hear(from.id, send.statement, s.now)
	}
}

func (s *segment) holders() []*member {
	return slices.DeleteFunc(slices.Clone(s.hosts), func(m *member) bool { return m.dead || m.role != Holding })
}

// settle wants one holder, other than these, within a time.
func (s *segment) settle(within time.Duration, not ...*member) *member {
	s.Helper()
	for end := s.now.Add(within); s.now.Before(end); s.step() {
		if holders := s.holders(); len(holders) == 1 && !slices.Contains(not, holders[0]) {
			return holders[0]
		}
	}
	s.Fatalf("%d hosts hold the address after %s", len(s.holders()), within)
	return nil
}

// stays wants exactly these holders at every instant.
func (s *segment) stays(d time.Duration, holders ...*member) {
	s.Helper()
	for end := s.now.Add(d); s.now.Before(end); s.step() {
		now := s.holders()
		if len(now) != len(holders) || slices.ContainsFunc(now, func(m *member) bool { return !slices.Contains(holders, m) }) {
			s.Fatalf("the holders changed, to %d hosts, with %s to go", len(now), end.Sub(s.now))
		}
	}
}

func forSeeds(t *testing.T, test func(*segment, *member)) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSegment(t, 3, seed)
			test(s, s.settle(3*time.Second))
		})
	}
}

func TestTheAddressLeavesADeadHolderWithinTenSecondsAndDoesNotReturn(t *testing.T) {
	forSeeds(t, func(s *segment, first *member) {
		s.stays(time.Minute, first)
		// A dead master takes the API away from the others for a moment.
		for _, m := range s.hosts {
			m.setOffer(Offer{Priority: 1, Patience: time.Minute}, s.now)
		}
		first.dead = true
		second := s.settle(7*time.Second, first)
		s.add(second.offer)
		s.stays(time.Minute, second)
		if s.announced != second {
			s.Error("the neighbours were not told")
		}
	})
}

func TestAHealedPartitionLeavesOneHolderWhomTheNeighboursKnow(t *testing.T) {
	forSeeds(t, func(s *segment, first *member) {
		first.side = 1
		for range 50 {
			s.step()
		}
		if len(s.holders()) != 2 {
			s.Fatalf("the two sides have %d holders", len(s.holders()))
		}
		// The neighbours on the other side believe in the loser.
		first.side, s.announced = 0, nil
		winner := s.settle(1500*time.Millisecond, first)
		s.stays(time.Second, winner)
		if s.announced != winner {
			s.Error("the winner did not announce itself again")
		}
	})
}

func TestAFaultOfAllHostsMovesNothing(t *testing.T) {
	forSeeds(t, func(s *segment, holder *member) {
		withoutAPI := Offer{Priority: 1, Patience: fit.Patience}
		holder.setOffer(withoutAPI, s.now)
		s.stays(8*time.Second, holder)
		for _, m := range s.hosts {
			m.setOffer(withoutAPI, s.now)
		}
		s.stays(5*time.Minute, holder)
	})
}

func TestAWorseHolderIsRelievedAfterItsPatienceWithNoGap(t *testing.T) {
	for _, offer := range []Offer{{Priority: 1, Patience: 15 * time.Second}, {Priority: 2}, {}} {
		forSeeds(t, func(s *segment, holder *member) {
			holder.setOffer(offer, s.now)
			s.stays(offer.Patience, holder)
			for end := s.now.Add(2500 * time.Millisecond); holder.role == Holding; s.step() {
				if s.now.After(end) {
					s.Fatalf("a holder that offers %+v was not relieved", offer)
				}
			}
			if len(s.holders()) != 1 {
				s.Errorf("%d hosts hold the address as the last lets go", len(s.holders()))
			}
		})
	}
}

func TestALoneHostLetsGoOnlyWhenItCannotServe(t *testing.T) {
	s := newSegment(t, 1, 0)
	lone := s.settle(3 * time.Second)
	lone.setOffer(Offer{Priority: 1}, s.now)
	s.stays(time.Minute, lone)
	lone.setOffer(Offer{}, s.now)
	s.stays(HandOver-tickInterval, lone)
	s.step()
	s.step()
	s.stays(time.Minute)
}

func TestAnAddressThatAnotherMachineHasIsNotTaken(t *testing.T) {
	s := newSegment(t, 3, 0)
	s.stranger = true
	s.stays(time.Minute)
	if s.hosts[0].stranger == "" || s.announced != nil {
		t.Errorf("the stranger is %q, and %v has announced", s.hosts[0].stranger, s.announced)
	}
	s.stranger = false
	if holder := s.settle(strangerInterval + 3*time.Second); holder.stranger != "" {
		t.Error("the holder still blames a stranger")
	}
}

func TestLostFramesNeverLeaveTwoHoldersForLong(t *testing.T) {
	forSeeds(t, func(s *segment, _ *member) {
		s.loss = 0.2
		for range 300 {
			s.step()
			s.settle(7 * time.Second)
		}
	})
}

func TestThousandsOfHostsElectWithFewFrames(t *testing.T) {
	s := newSegment(t, 2000, 0)
	first := s.settle(3 * time.Second)
	first.setOffer(Offer{}, s.now)
	second := s.settle(3*time.Second, first)
	second.dead = true
	third := s.settle(7*time.Second, second)
	if s.frames > 40 {
		t.Errorf("three elections took %d frames", s.frames)
	}
	s.frames = 0
	s.stays(10*time.Second, third)
	if s.frames > 12 {
		t.Errorf("ten quiet seconds took %d frames", s.frames)
	}
}
