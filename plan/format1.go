package plan

import (
	"encoding/json"
	"slices"
)

// format1Step is the rest of a step as the first release stored it, with a field for each type of input.
// Its raft logs, snapshots and plans are converted here as they are read. Nothing else knows this shape.
type format1Step struct {
	APIProxy, Etcd, PodNetwork, Restart, Containerd, Pods, Rootfs, Scripts, Aliases, DNSAddress json.RawMessage

	Kubeadm, Kubelet map[string]json.RawMessage
	// Agent pinned the agent's binary, which no plan does now.
	Agent string
}

// migrate gives the step's input.
func (old format1Step) migrate() (json.RawMessage, error) {
	switch {
	case old.Kubeadm != nil:
		old.Kubeadm["etcd"] = old.Etcd
		return json.Marshal(old.Kubeadm)
	case old.Kubelet != nil:
		delete(old.Kubelet, "patch")
		return json.Marshal(old.Kubelet)
	}
	input := slices.Concat(
		old.APIProxy, old.Etcd, old.PodNetwork, old.Restart, old.Containerd, old.Pods, old.Rootfs, old.Scripts, old.Aliases, old.DNSAddress,
	)
	// With none of these set, this is null. With more than one, it is no JSON, and so an error.
	return json.Marshal(input)
}
