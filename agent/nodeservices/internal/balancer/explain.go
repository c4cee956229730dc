package balancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sealer-seed/sealer/plan"
)

const (
	// vacancyGrace leaves the time for an election, and for its winner to say so.
	vacancyGrace = 15 * time.Second
	// warnAgainAfter is within the hour for which the API keeps an Event.
	warnAgainAfter = 30 * time.Minute
)

// explainer says how each Service stands, in Events and for the status.
type explainer struct {
	record func(object runtime.Object, eventType, reason, message string)
	// stranger gives the hardware address of another machine that this master has found to have an address.
	stranger func(netip.Addr) string

	vacantSince map[netip.Addr]time.Time
	said        map[types.UID]saying
}

type event struct{ eventType, reason, message string }

type saying struct {
	event
	at time.Time
}

func holdersOf(nodes []*corev1.Node) map[netip.Addr]string {
	holders := map[netip.Addr]string{}
	for _, n := range nodes {
		held, _ := splitAddresses(n.Annotations[heldAnnotation])
		for _, ip := range held {
			// A host that has died cannot take its word back.
			if isReady(n) {
				holders[ip] = max(holders[ip], n.Name)
			}
		}
	}
	return holders
}

func (e *explainer) explain(assignments []assignment, nodes []*corev1.Node, now time.Time) (services []plan.BalancedService) {
	holders := holdersOf(nodes)
	vacantSince, said := map[netip.Addr]time.Time{}, map[types.UID]saying{}
	for _, a := range assignments {
		if !wantsAddress(a.service) {
			continue
		}
		service := plan.BalancedService{Name: nameOf(a.service), Problem: a.problem}
		reason, allHeld := "AllocationFailed", true
		for _, ip := range a.addresses {
			service.Addresses = append(service.Addresses, plan.HeldAddress{Address: ip, Holder: holders[ip]})
			if holders[ip] != "" {
				continue
			}
			vacantSince[ip], allHeld = cmp.Or(e.vacantSince[ip], now), false
			if service.Problem == "" && now.Sub(vacantSince[ip]) >= vacancyGrace {
				reason, service.Problem = "NotAnnounced", e.whyVacant(a.service, ip)
			}
		}
		last := e.said[a.service.UID]
		switch {
		case service.Problem != "":
			last = e.say(a.service, event{corev1.EventTypeWarning, reason, service.Problem}, last, now)
		case allHeld:
			last = e.say(a.service, event{corev1.EventTypeNormal, "Announced", plan.NameSome(service.Addresses)}, last, now)
		}
		said[a.service.UID], services = last, append(services, service)
	}
	e.vacantSince, e.said = vacantSince, said
	return services
}

func (e *explainer) say(s *corev1.Service, next event, last saying, now time.Time) saying {
	if next == last.event && (next.eventType == corev1.EventTypeNormal || now.Sub(last.at) < warnAgainAfter) {
		return last
	}
	e.record(s, next.eventType, next.reason, next.message)
	return saying{next, now}
}

func (e *explainer) whyVacant(s *corev1.Service, ip netip.Addr) string {
	stranger := e.stranger(ip)
	switch {
	case stranger != "":
		return fmt.Sprintf("no host announces %s, as another machine, %s, has it; take it out of loadBalancer.addresses", ip, stranger)
	case isLocal(s):
		return fmt.Sprintf("no host announces %s: externalTrafficPolicy is Local, and no host on its network runs a ready pod of the Service", ip)
	}
	return fmt.Sprintf("no host announces %s: no Ready host on its network may, or another machine has it", ip)
}
