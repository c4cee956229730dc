//go:build e2e && bench

package e2e

import (
	"net/netip"
	"sync"
	"testing"
	"time"
)

// TestBenchFailover cuts the power of the master that holds both the VIP and a Service's address.
func TestBenchFailover(t *testing.T) {
	s, f := newFloatingSite(t, "failover", 3, 0), newFigures(t)
	s.install(t)
	victim := s.awaitHolder(t, s.vip, s.masters...)
	s.serveFrom(t, victim)
	var vip, service float64
	var waits sync.WaitGroup
	waits.Go(func() { vip = s.outage(s.vip) })
	waits.Go(func() { service = s.outage(s.localIP) })
	check(t, victim.PowerOff(t.Context()))
	waits.Wait()
	if vip == 0 || service == 0 {
		t.Fatalf("the VIP was back after %.1f s and the Service after %.1f s, where 0 is never", vip, service)
	}
	f.limit("controlPlaneVIP answers after its holder's power cut", "s", vip, 0, 10)
	f.limit("A LoadBalancer Service answers after its holder's power cut", "s", service, 0, 10)
}

// outage gives the seconds between the last answer before a failure and the first after it.
func (s *floatingSite) outage(address netip.Addr) float64 {
	answered, failed := time.Now(), false
	for began := answered; time.Since(began) < waitLimit; time.Sleep(100 * time.Millisecond) {
		_, err := s.fetch(address)
		switch {
		case err != nil:
			failed = true
		case failed:
			return time.Since(answered).Seconds()
		default:
			answered = time.Now()
		}
	}
	return 0
}
