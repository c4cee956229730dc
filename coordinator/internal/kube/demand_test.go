package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
)

func objectsOf[T any](t *testing.T, texts ...string) (all []T) {
	if err := yaml.Unmarshal([]byte("["+strings.Join(texts, ",")+"]"), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestDemand(t *testing.T) {
	node := func(n int) string {
		return fmt.Sprintf(
			`{metadata: {name: c-node-%d, labels: {host: c-node-%[1]d, zone: a}}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}, conditions: [{type: Ready, status: "True"}]}}`,
			n,
		)
	}
	pod := func(cpu, more string) string {
		return `{metadata: {ownerReferences: [{kind: ReplicaSet, controller: true}], labels: {a: b}}, spec: {containers: [{resources: {requests: {cpu: ` + cpu + `}}}], ` + more +
			`}, status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}}`
	}
	volume := func(key, value string) string {
		return `{spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: ` + key + `, operator: In, values: [` + value + `]}]}]}}}}`
	}
	const onFirst, onSecond = "nodeName: c-node-1", "nodeName: c-node-2"
	for name, c := range map[string]struct {
		pods           []string
		volume, budget string
		// want is {Missing [Spare] [HoldsData]}.
		want string
	}{
		"waiting pods are packed":      {pods: []string{pod("3", ""), pod("1", ""), pod("2", ""), pod("3", onFirst), pod("3", onSecond)}, want: "{2 [] []}"},
		"none would fit":               {pods: []string{pod("5", ""), pod("1", "nodeSelector: {gpu: big}")}, want: "{0 [c-node-1 c-node-2] []}"},
		"no room elsewhere":            {pods: []string{pod("1.5", onFirst), pod("3", onSecond)}, want: "{0 [] []}"},
		"room elsewhere":               {pods: []string{pod("1", onFirst), pod("3", onSecond)}, want: "{0 [c-node-1] []}"},
		"a pod has local data":         {pods: []string{pod("0", onFirst+", volumes: [{emptyDir: {}}]")}, want: "{0 [c-node-2] []}"},
		"its budget is spent":          {pods: []string{pod("0", onFirst)}, budget: "{spec: {selector: {matchLabels: {a: b}}}}", want: "{0 [c-node-2] []}"},
		"a volume is on the Node":      {volume: volume("host", "c-node-1"), want: "{0 [c-node-2] [c-node-1]}"},
		"a volume's Node was deleted":  {volume: volume("kubernetes.io/hostname", "c-node-3"), want: "{0 [c-node-1 c-node-2] [c-node-3]}"},
		"a volume is only in its zone": {volume: volume("zone", "a"), want: "{0 [c-node-1 c-node-2] []}"},
	} {
		got := demandOf(
			plan.Spec{Name: "c", Hosts: []plan.Host{{NodeName: "c-node-1"}, {NodeName: "c-node-2"}, {NodeName: "c-node-3"}}},
			objectsOf[corev1.Node](t, node(1), node(2)),
			objectsOf[corev1.Pod](t, c.pods...),
			objectsOf[corev1.PersistentVolume](t, c.volume),
			objectsOf[policyv1.PodDisruptionBudget](t, c.budget),
		)
		if fmt.Sprintf("{%d %v %v}", got.Missing, got.Spare, got.HoldsData) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
