//go:build unix

package record_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/internal/record"
)

type note struct {
	Text  string `json:"text"`
	Inner struct {
		Count uint64 `json:"count"`
	} `json:"inner"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if got := info.Mode().Perm(); got != want {
		t.Errorf("%s has mode %o, want %o", path, got, want)
	}
}

func TestSaveThenLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "note.json")
	if got, found, err := record.Load[note](path); err != nil || found || got != (note{}) {
		t.Fatalf("before Save: %v, %v, %v", got, found, err)
	}
	want := note{Text: "a \"b\"\n<é>"}
	want.Inner.Count = 1<<64 - 1
	check(t, record.Save(path, want))
	if got, found, err := record.Load[note](path); err != nil || !found || got != want {
		t.Errorf("got %v, %v, %v; want %v", got, found, err, want)
	}
	wantMode(t, path, 0o600)
	wantMode(t, filepath.Dir(path), 0o700)
}

func TestSaveMakesAReadableFilePrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note.json")
	check(t, record.Save(path, note{}))
	check(t, os.Chmod(path, 0o644))
	check(t, record.Save(path, note{Text: "a key"}))
	wantMode(t, path, 0o600)
}

func TestFailedSaveKeepsTheOldRecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note.json")
	check(t, record.Save(path, note{Text: "old"}))
	if record.Save(path, make(chan int)) == nil {
		t.Error("saved a channel")
	}
	if got, _, err := record.Load[note](path); err != nil || got.Text != "old" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestStoredFormStaysTheSame(t *testing.T) {
	data, err := record.Marshal(note{Text: "x"})
	if want := `{"format":1,"data":{"text":"x","inner":{"count":0}}}`; err != nil || string(data) != want {
		t.Errorf("got %s, %v; want %s", data, err, want)
	}
}

func TestLoadRefusesWhatItWouldMisread(t *testing.T) {
	for stored, want := range map[string]string{
		`{"format":2,"data":{"text":"x"}}`:            "has format 2, and this agent reads format 1",
		`{"text":"x"}`:                                "has format 0",
		`{"format":1,"data":{"text":"x","new":true}}`: `unknown field "new"`,
		`{"format":1,"data":{"inner":{"deep":1}}}`:    `unknown field "deep"`,
		`{"format":1,"data":{"text":7}}`:              "cannot unmarshal",
		`{"format":1,"data":{"te`:                     "unexpected end",
		`{"format":1}`:                                "EOF",
		``:                                            "unexpected end",
	} {
		path := filepath.Join(t.TempDir(), "note.json")
		check(t, os.WriteFile(path, []byte(stored), 0o600))
		_, found, err := record.Load[note](path)
		if err == nil || found || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, %v; want the path and %q", stored, found, err, want)
		}
	}
}
