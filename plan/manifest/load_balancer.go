package manifest

import (
	"encoding/json"

	"github.com/sealer-seed/sealer/plan"
)

// LoadBalancer renders the ConfigMap from which the masters allocate.
func LoadBalancer(balancer plan.LoadBalancer) ([]*Object, error) {
	addresses, err := json.Marshal(balancer.Addresses)
	return []*Object{{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": map[string]any{"name": plan.LoadBalancerObject, "namespace": "kube-system"},
		"data":     map[string]any{plan.LoadBalancerKey: string(addresses)},
	}}}, err
}
