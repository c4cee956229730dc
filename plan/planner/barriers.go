package planner

import (
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

var barrierNames = map[plan.Barrier]string{
	plan.BarrierPKI:        "the certificate authorities",
	plan.BarrierAPI:        "the API to answer",
	plan.BarrierEtcdMember: "etcd to add its member",
}

func (r *view) closedBarriers() (closed []plan.BarrierStatus) {
	behind := map[plan.Barrier]int{}
	for _, h := range r.Spec.Hosts {
		behind[r.Plans[h.ID].Awaits]++
	}
	for _, b := range []plan.Barrier{plan.BarrierInstall, plan.BarrierPKI, plan.BarrierAPI, plan.BarrierEtcdMember, plan.BarrierSlot} {
		if behind[b] > 0 {
			closed = append(closed, plan.BarrierStatus{Name: b, Hosts: behind[b], WaitsFor: r.whatOpens(b)})
		}
	}
	return closed
}

func (r *view) whatOpens(b plan.Barrier) string {
	switch b {
	case plan.BarrierInstall:
		return "an apply without --until"
	case plan.BarrierPKI:
		return "the leader to make the certificate authorities"
	case plan.BarrierAPI:
		if serving, needed := len(r.servingMasters()), plan.Majority(len(r.EtcdMembers)); serving < needed {
			return fmt.Sprintf("%d master(s) to serve the API; %d do", needed, serving)
		}
		return "the leader to publish kubeadm's configuration"
	case plan.BarrierEtcdMember:
		return "etcd to add them, one at a time"
	}
	var changing []string
	for _, h := range r.Spec.Hosts {
		if r.Slots[h.ID].Stage != "" {
			changing = append(changing, h.Address)
		}
	}
	switch {
	case len(changing) == 0:
		return "a rollout slot"
	case len(changing) > 2:
		return fmt.Sprintf("the updates of %d hosts to end", len(changing))
	}
	return "the update of " + strings.Join(changing, " and ") + " to end"
}
