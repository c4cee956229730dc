package planner

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/plainjson"
)

// readStored fails if a field is unknown, or if a value does not survive being written again.
// The files stand for what running clusters hold: add new ones, and never edit them.
func readStored[T any](t *testing.T, path string) (value T) {
	t.Helper()
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want(t, "the error of decoding", plainjson.Unmarshal(stored, &value), nil)
	written := values.Encode(value)
	kept := scalarsOf(t, written)
	for scalar, count := range scalarsOf(t, stored) {
		want(t, fmt.Sprintf("%s, written again, has each %.80q", path, scalar), kept[scalar] >= count, true)
	}
	var again T
	want(t, "the error of decoding it again", plainjson.Unmarshal(written, &again), nil)
	want(t, "what was written reads the same", reflect.DeepEqual(again, value), true)
	return value
}

// scalarsOf counts the strings, numbers and booleans of a document, whatever its shape.
func scalarsOf(t *testing.T, document []byte) map[string]int {
	scalars := map[string]int{}
	var tree any
	want(t, "the error of parsing", json.Unmarshal(document, &tree), nil)
	for queue := []any{tree}; len(queue) > 0; queue = queue[1:] {
		switch node := queue[0].(type) {
		case map[string]any:
			// The migration drops these two.
			delete(node, "agent")
			delete(node, "patch")
			queue = slices.AppendSeq(queue, maps.Values(node))
		case []any:
			queue = append(queue, node...)
		case nil:
		default:
			scalars[fmt.Sprint(node)]++
		}
	}
	return scalars
}

func TestStoredFormatsStayReadable(t *testing.T) {
	s := readStored[fsm.State](t, "testdata/state-1.json")
	want(t, "the cluster", s.EtcdClusterID, 7)
	want(t, "the seat", s.EtcdMembers["m2"].Status, fsm.MemberReserved)
	p := readStored[plan.Plan](t, "testdata/plan-1.json")
	want(t, "the plan's error", p.MayFollow(s.Plans["m1"].Stamp, "m1"), nil)
	input, _ := plan.InputOf[plan.RestartInput](p, plan.RestartServices)
	want(t, "the order", input, plan.RestartInput{Serial: 2, Level: 1})
}

// The file has steps with each type of input, in the shape of format 1. Converted, they must cost no host a rollout slot.
func TestStepsOfFormat1AreThoseThatThePlannerGives(t *testing.T) {
	text, err := os.ReadFile("testdata/steps-1.yaml")
	want(t, "the error of reading", err, nil)
	var stored struct{ Master, Worker []plan.Step }
	want(t, "the error of decoding", yaml.Unmarshal(text, &stored), nil)
	spec := testSpec(1, 1)
	spec.Image.Kubernetes, spec.Image.EtcdTag, spec.Image.CoreDNSTag, spec.Image.PauseTag = "v1.37.2", "3.6.5-0", "v1.12.1", "3.10"
	everySetting(&spec)
	c := installed(t, spec)
	c.run()
	for id, steps := range map[string][]plan.Step{"m1": stored.Master, "w1": stored.Worker} {
		for _, step := range steps {
			planned, _ := c.s.Plans[id].Step(step.Kind)
			want(t, id+"'s step", string(values.Encode(step)), string(values.Encode(planned)))
		}
	}
}
