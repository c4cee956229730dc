package plan

import (
	"maps"
	"slices"
)

// Disruptive is the input of a step that interrupts its host. An installed host gets such a step, or another input for it, only in a
// rollout slot.
type Disruptive interface {
	// Disruption is the cost of this input to a host that had another. before is nil if the step is new to its plan.
	Disruption(before any) Disruption
}

// Disruption is what a change does to a host.
type Disruption struct {
	// Acts says so in words, for the review.
	Acts []string
	// Drains means that the Node is cordoned and drained first.
	Drains bool
	// Gentle means that hosts take the change one at a time, but that nothing stops.
	Gentle bool
}

// Disruption implements Disruptive.
func (ContainerdInput) Disruption(any) Disruption {
	return Disruption{Acts: []string{"reconfigure containerd, whose pods keep running"}}
}

// Disruption implements Disruptive.
func (KubeletInput) Disruption(any) Disruption {
	return Disruption{Acts: []string{"restart the kubelet"}}
}

// Disruption implements Disruptive.
func (PodNetworkInput) Disruption(any) Disruption {
	return Disruption{Acts: []string{"restart the pod network"}}
}

// Disruption implements Disruptive.
func (PodsInput) Disruption(any) Disruption {
	return Disruption{Acts: []string{"drain, and restart the pods that are left"}, Drains: true}
}

// Disruption implements Disruptive.
func (in ControlPlaneInput) Disruption(before any) (d Disruption) {
	was, _ := before.(ControlPlaneInput)
	for _, pod := range slices.Sorted(maps.Keys(in.Pods)) {
		if was.Pods[pod] != in.Pods[pod] {
			d.Acts = append(d.Acts, "restart "+pod)
		}
	}
	switch {
	case was.Renewal != in.Renewal:
		d.Acts = append(d.Acts, "renew the control plane's certificates")
	case !slices.Equal(was.SANs, in.SANs):
		d.Gentle = len(d.Acts) == 0
		d.Acts = append(d.Acts, "reissue the API's certificate, which kube-apiserver reloads")
	case len(d.Acts) == 0:
		d.Acts = append(d.Acts, "rewrite the control plane's manifests")
	}
	return d
}
