package conformance

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestAReopenedRecordGoesByEachTestsNewestOutcome(t *testing.T) {
	path := filepath.Join(t.TempDir(), "outcomes.jsonl")
	var record *Record
	for _, o := range []Outcome{{Name: "mended", State: "failed"}, {Name: "broken", State: Passed}, {Name: "mended", State: Passed},
		{Name: "broken", State: "failed"}, {Name: "skips", State: "skipped"}} {
		var err error
		if record, err = OpenRecord(path); err != nil {
			t.Fatal(err)
		}
		if err := record.Add(o); err != nil {
			t.Fatal(err)
		}
		if err := record.Close(); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]bool{"mended": true, "broken": false, "skips": false, "never run": false} {
		if record.HasPassed(name) != want {
			t.Errorf("%s: has passed is %t, after %v", name, !want, record.Of(name))
		}
	}
}

func TestBatchesHoldEachTestOnceAndKeepSerialOnesApart(t *testing.T) {
	alone := []string{"a [Serial] [Slow]", "b [Disruptive]"}
	together := []string{"c [Slow]"}
	for i := range 20 {
		together = append(together, fmt.Sprintf("d %02d", i))
	}
	parallel, serial := Batches(slices.Concat(together, alone))
	got := slices.Sorted(slices.Values(slices.Concat(parallel...)))
	if !slices.Equal(got, together) || !slices.Equal(slices.Concat(serial...), alone) {
		t.Errorf("side by side: %q; alone: %q", parallel, serial)
	}
}
