package preflight

import (
	"encoding/json"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestOnlyAHostThatGetsTheIngressNeedsItsPorts(t *testing.T) {
	edge := map[string]string{"edge": "yes"}
	for name, c := range map[string]struct {
		placement *plan.Placement
		role      plan.Role
		labels    map[string]string
		want      bool
	}{
		"no ingress":            {nil, plan.Worker, nil, false},
		"a worker":              {&plan.Placement{}, plan.Worker, nil, true},
		"a tainted master":      {&plan.Placement{}, plan.Master, nil, false},
		"a tolerated master":    {&plan.Placement{Tolerations: json.RawMessage(`[{"operator":"Exists"}]`)}, plan.Master, nil, true},
		"selected":              {&plan.Placement{NodeSelector: edge}, plan.Worker, edge, true},
		"not selected":          {&plan.Placement{NodeSelector: edge}, plan.Worker, nil, false},
		"by Kubernetes' labels": {&plan.Placement{NodeSelector: map[string]string{"kubernetes.io/os": "linux"}}, plan.Worker, nil, true},
	} {
		var spec plan.Spec
		if c.placement != nil {
			spec.BuiltIns = map[string]plan.Placement{plan.Ingress: *c.placement}
		}
		if got := ingressPorts(spec, c.role, c.labels); (got != nil) != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheOperatorsEvictionThresholdsReachPreflight(t *testing.T) {
	var k plan.Kubernetes
	k.Kubeadm.Kubelet = plan.Fields{"evictionHard": json.RawMessage(`{"nodefs.available":"5%","imagefs.available":"1Gi"}`)}
	if got := evictionHard(k); got != "imagefs.available<1Gi,nodefs.available<5%" {
		t.Errorf("from the file: %q", got)
	}
	k.Kubelet.Args = map[string]string{"eviction-hard": "nodefs.available<1%"}
	if got := evictionHard(k); got != "nodefs.available<1%" {
		t.Errorf("from the flag: %q", got)
	}
}
