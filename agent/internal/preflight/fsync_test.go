package preflight

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestTimingSyncsLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	samples, err := timeSyncs(dir)
	if left, _ := os.ReadDir(dir); err != nil || len(samples) < leastSamples || len(left) > 0 {
		t.Fatalf("samples %v, error %v, files %v", samples, err, left)
	}
}

func TestOnlyASteadilySlowDiskWarns(t *testing.T) {
	const ms = time.Millisecond
	var s inspection
	s.judgeSyncs("/data", []time.Duration{ms, 900 * ms, 2 * ms})
	if len(s.Findings) > 0 {
		t.Fatalf("one stall gave %+v", s.Findings)
	}
	s.judgeSyncs("/data", []time.Duration{40 * ms, ms, 25 * ms})
	if len(s.Findings) != 1 || !s.Findings[0].Warning || !strings.Contains(s.Findings[0].Problem, "/data takes 25ms") {
		t.Fatalf("got %+v", s.Findings)
	}
}
