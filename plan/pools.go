package plan

import (
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// PoolLabel names a Node's pool. No kubelet may set a label of this domain, so none can draw another pool's pods to its Node.
const PoolLabel = "node-restriction.kubernetes.io/pool"

// Pool is what a group of hosts has beyond the cluster's settings. A host is in one pool at most.
type Pool struct {
	Name string `json:"name"`
	// Count is how many workers of this Shape the provider makes for the pool.
	Count int   `json:"count,omitempty"`
	Shape Shape `json:"shape,omitzero"`
	// LabelsAndTaints are part of each host's own.
	LabelsAndTaints
	Kubelet    Kubelet    `json:"kubelet,omitzero"`
	Containerd Containerd `json:"containerd,omitzero"`
	Files      []File     `json:"files,omitempty"`
}

// Kubelet is what a pool or one host lays over the cluster's settings of the kubelet.
type Kubelet struct {
	Args map[string]string `json:"extraArgs,omitempty"`
	// Config holds fields of a KubeletConfiguration.
	Config Fields `json:"config,omitempty"`
}

// PoolNamed gives the zero Pool if there is none of this name.
func (s Settings) PoolNamed(name string) Pool {
	i := slices.IndexFunc(s.Pools, func(p Pool) bool { return p.Name == name })
	if i < 0 {
		return Pool{}
	}
	return s.Pools[i]
}

// KubernetesOn gives the components' settings on one host: the cluster's, then its pool's, then its own.
func (s Settings) KubernetesOn(h Host) Kubernetes {
	k := s.Kubernetes
	for _, layer := range []Kubelet{s.PoolNamed(h.Pool).Kubelet, h.Kubelet} {
		if len(layer.Args) > 0 {
			k.Kubelet.Args = values.Merged(k.Kubelet.Args, layer.Args)
		}
		if len(layer.Config) > 0 {
			k.Kubeadm.Kubelet = mergeFields(k.Kubeadm.Kubelet, layer.Config)
		}
	}
	return k
}

// mergeFields merges mappings, and replaces all else.
func mergeFields(under, over Fields) (merged Fields) {
	both, err := jsonpatch.MergePatch(values.Encode(values.Merged(under)), values.Encode(over))
	if err == nil {
		err = json.Unmarshal(both, &merged)
	}
	if err != nil {
		panic("two JSON objects always merge: " + err.Error())
	}
	return merged
}

// Under gives the labels and taints of a host of the pool that has these of its own.
func (p Pool) Under(labels map[string]string, taints []Taint) (map[string]string, []Taint) {
	kept := slices.DeleteFunc(slices.Clone(p.Taints), func(t Taint) bool { return slices.ContainsFunc(taints, t.Conflicts) })
	if len(labels) == 0 {
		return p.Labels, append(kept, taints...)
	}
	return values.Merged(p.Labels, labels), append(kept, taints...)
}

// LabelsOf adds to a host's labels those that name its pool and its runtimes.
func (s Settings) LabelsOf(h Host) map[string]string {
	if h.Pool == "" {
		return h.Labels
	}
	labels := values.With(h.Labels, PoolLabel, h.Pool)
	for _, runtime := range s.PoolNamed(h.Pool).Containerd.Runtimes {
		labels[RuntimeLabel+runtime.Name] = "true"
	}
	return labels
}

// ShapeOf gives the size of a worker that the leader makes.
func (s Spec) ShapeOf(worker InstanceName) Shape {
	if worker.Pool == "" {
		return s.Cloud.Workers
	}
	return s.PoolNamed(worker.Pool).Shape
}

// MadeFor names the pool for whose Count the provider has made a host. It is empty for any other host.
func (s Spec) MadeFor(h Host) string {
	name, made := ParseInstanceName(s.Name, h.Address)
	if !made {
		return ""
	}
	return name.Pool
}
