package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/plan"
)

// ownNetworkGrace leaves the operator's own network plugin the time to pull its images.
const ownNetworkGrace = 5 * time.Minute

// needsReadyNodes is false only until the operator has installed a pod network of their own.
func (s cluster) needsReadyNodes() bool {
	return s.Spec.Network.Plugin != plan.PluginNone || s.NetworkSeen
}

func (r *view) seesOwnNetwork() bool {
	return !r.needsReadyNodes() && slices.ContainsFunc(r.Spec.Hosts, func(h plan.Host) bool { return r.o.Nodes[h.NodeName].Ready })
}

// lacksOwnNetwork reports whether a Node waits for the operator's network plugin, which no restart of ours repairs.
func (r *view) lacksOwnNetwork(h plan.Host) bool {
	return r.Spec.Network.Plugin == plan.PluginNone && strings.Contains(r.o.Nodes[h.NodeName].WhyNotReady, "NetworkReady=false")
}

func (s cluster) nodeReady(h plan.Host, o Observed) bool {
	return o.Nodes[h.NodeName].Ready || (o.registered(h) && !s.needsReadyNodes())
}

// awaitsHeartbeat reports whether a Node's status may be from before the kubelet's restart. A Node keeps that for most of a minute.
func (o Observed) awaitsHeartbeat(h plan.Host) bool {
	started := o.report(h.ID).KubeletStarted
	// A heartbeat is stored in whole seconds. One that is later than the host's own time is from before its clock was set back.
	age := o.Nodes[h.NodeName].Heartbeat.Sub(started.Truncate(time.Second))
	return !started.IsZero() && (age < 0 || age > plan.KubeletSettles+reportLifetime)
}

// backInService reports whether a host has proved its change.
func (r *view) backInService(h plan.Host) bool {
	// A kubelet that was out of reach before may be waiting for the other hosts to change.
	_, unreached := r.o.Kubelets[h.NodeName]
	unreached = unreached && len(r.Slots[h.ID].Before.Steps) > 0
	return r.nodeReady(h, r.o) && !unreached && !r.o.awaitsHeartbeat(h)
}

// staysNotReady reports whether a Node has been NotReady for longer than a start explains.
func (r *view) staysNotReady(h plan.Host) bool {
	grace := notReadyGrace
	if r.lacksOwnNetwork(h) {
		grace = ownNetworkGrace
	}
	since, notReady := r.o.NotReadySince[h.ID]
	return notReady && r.o.Now.Sub(since) > grace
}

// describeNode says what is wrong with a Node that is not Ready.
func (o Observed) describeNode(h plan.Host) string {
	why := o.Nodes[h.NodeName].WhyNotReady
	switch {
	case !o.registered(h):
		return "its Node is missing"
	case why == "":
		return "its Node is not Ready"
	}
	return "its Node is not Ready (" + why + ")"
}
