package history

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func newLog(t *testing.T) (*Log, func() []Entry) {
	path := filepath.Join(t.TempDir(), "history")
	return New(path, slog.New(slog.DiscardHandler)), func() []Entry {
		entries, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		return entries
	}
}

func TestATornEntryCostsNoOther(t *testing.T) {
	l, read := newLog(t)
	l.Event(plan.Event{Text: "whole"})
	l.Event(plan.Event{Text: "torn"})
	info, err := os.Stat(l.path)
	if err == nil {
		err = os.Truncate(l.path, info.Size()-9)
	}
	l.Event(plan.Event{Text: "later"})
	if got := read(); err != nil || len(got) != 2 || got[0].Event.Text != "whole" || got[1].Event.Text != "later" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyTheOldestEntriesAreForgotten(t *testing.T) {
	l, read := newLog(t)
	const written = 300
	for i := range written {
		l.Event(plan.Event{By: strconv.Itoa(i), Text: strings.Repeat("x", 8<<10)})
	}
	got := read()
	if len(got) < 60 || len(got) > 130 {
		t.Fatalf("%d entries are kept", len(got))
	}
	for i, e := range got {
		if want := strconv.Itoa(written - len(got) + i); e.Event.By != want {
			t.Fatalf("entry %s stands where %s should", e.Event.By, want)
		}
	}
}

func TestBytesAreAddedUpByPeer(t *testing.T) {
	l, read := newLog(t)
	for range 3 {
		l.Received("a", 10)
		l.Received(Seed, 1)
	}
	l.Flush()
	l.Flush()
	total := map[string]int64{}
	for _, e := range read() {
		total[e.Transfer.From] += e.Transfer.Bytes
	}
	if len(total) != 2 || total["a"] != 30 || total[Seed] != 3 {
		t.Errorf("got %v", total)
	}
}

func TestAStoredHistoryOpensWhole(t *testing.T) {
	const path = "testdata/history.jsonl"
	data, err := os.ReadFile(path)
	entries, readErr := Read(path)
	if lines := strings.Count(string(data), `{"format"`); err != nil || readErr != nil || lines == 0 || len(entries) != lines {
		t.Errorf("%d of %d entries were read: %v, %v", len(entries), lines, err, readErr)
	}
}
