package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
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
	want(t, path+" written again", string(encode(value)), compact.String())
	return value
}

func TestStoredFormatsStayReadable(t *testing.T) {
	s := readStored[State](t, "testdata/state-1.json")
	want(t, "the cluster", s.EtcdClusterID, 7)
	want(t, "the seat", s.Seats["m2"].Status, SeatReserved)
	p := readStored[Plan](t, "testdata/plan-1.json")
	want(t, "the plan's error", p.MayFollow(s.Plans["m1"].Stamp, "m1"), nil)
	step, _ := p.Step(RestartServices)
	want(t, "the order", *step.Restart, RestartInput{Serial: 2, Rung: 1})
}
