package planner

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// readStored fails if a field is unknown, or does not survive being written again.
// The files stand for what running clusters hold: add new ones, and never edit them.
func readStored[T any](t *testing.T, path string) (value T) {
	t.Helper()
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	var compact bytes.Buffer
	want(t, "the error of decoding", decoder.Decode(&value), nil)
	want(t, "the error of compacting", json.Compact(&compact, stored), nil)
	want(t, path+" written again", string(values.Encode(value)), compact.String())
	return value
}

func TestStoredFormatsStayReadable(t *testing.T) {
	s := readStored[fsm.State](t, "testdata/state-1.json")
	want(t, "the cluster", s.EtcdClusterID, 7)
	want(t, "the seat", s.EtcdMembers["m2"].Status, fsm.MemberReserved)
	p := readStored[plan.Plan](t, "testdata/plan-1.json")
	want(t, "the plan's error", p.MayFollow(s.Plans["m1"].Stamp, "m1"), nil)
	step, _ := p.Step(plan.RestartServices)
	want(t, "the order", *step.Restart, plan.RestartInput{Serial: 2, Level: 1})
}
