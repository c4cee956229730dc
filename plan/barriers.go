package plan

import (
	"fmt"
	"strings"
)

// Barrier is something that hosts wait for.
type Barrier string

// The barriers. The first two latch for the whole cluster.
const (
	// BarrierPKI opens when Kubernetes' authorities are committed.
	BarrierPKI Barrier = "pki"
	// BarrierAPI opens when a majority of masters serve the API and nodes may join.
	BarrierAPI Barrier = "api"
	// BarrierEtcdSeat holds a later master until etcd has added it as a learner.
	BarrierEtcdSeat Barrier = "etcd-seat"
	// BarrierDeparture ends the plan of a host that leaves its role.
	BarrierDeparture Barrier = "departure"
	// BarrierSlot holds back a change that disrupts a host until it has its turn.
	BarrierSlot Barrier = "slot"
	// BarrierInstall holds staged hosts until the operator asks for the install.
	BarrierInstall Barrier = "install"
)

var barrierNames = map[Barrier]string{
	BarrierPKI:      "the certificate authorities",
	BarrierAPI:      "the API to answer",
	BarrierEtcdSeat: "its turn to join etcd",
}

// BarrierStatus is a closed barrier, the number of hosts behind it, and what would open it.
type BarrierStatus struct {
	Name     Barrier `json:"name"`
	Hosts    int     `json:"hosts"`
	WaitsFor string  `json:"waitsFor"`
}

func (r *rollout) closedBarriers() (closed []BarrierStatus) {
	behind := map[Barrier]int{}
	for _, h := range r.Spec.Hosts {
		behind[r.Plans[h.ID].Awaits]++
	}
	for _, b := range []Barrier{BarrierInstall, BarrierPKI, BarrierAPI, BarrierEtcdSeat, BarrierSlot} {
		if behind[b] > 0 {
			closed = append(closed, BarrierStatus{Name: b, Hosts: behind[b], WaitsFor: r.whatOpens(b)})
		}
	}
	return closed
}

func (r *rollout) whatOpens(b Barrier) string {
	switch b {
	case BarrierInstall:
		return "an apply without --until"
	case BarrierPKI:
		return "the leader to make the certificate authorities"
	case BarrierAPI:
		if serving, needed := len(r.servingMasters()), Majority(len(r.Seats)); serving < needed {
			return fmt.Sprintf("%d master(s) to serve the API; %d do", needed, serving)
		}
		return "the leader to publish kubeadm's configuration"
	case BarrierEtcdSeat:
		return "etcd to add them, one at a time"
	}
	var changing []string
	for _, h := range r.Spec.Hosts {
		if r.Turns[h.ID].Stage != "" {
			changing = append(changing, h.Address)
		}
	}
	switch {
	case len(changing) == 0:
		return "a turn to begin"
	case len(changing) > 2:
		return fmt.Sprintf("the turns of %d hosts to end", len(changing))
	}
	return "the turn of " + strings.Join(changing, " and ") + " to end"
}
