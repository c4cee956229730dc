package agent

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/internal/history"
)

func TestAHostsPauseAndResumeLeaveAnEventEach(t *testing.T) {
	dir := t.TempDir()
	marker, historyFile := filepath.Join(dir, "paused"), filepath.Join(dir, "history")
	for _, paused := range []bool{true, true, false, false} {
		if err := setPaused(marker, historyFile, paused); err != nil {
			t.Fatal(err)
		}
	}
	entries, err := history.Read(historyFile)
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Event.Kind, ": ", e.Event.Text))
	}
	if err != nil || fmt.Sprint(got) != "[operator: paused this host operator: resumed this host]" {
		t.Errorf("got %q: %v", got, err)
	}
}
