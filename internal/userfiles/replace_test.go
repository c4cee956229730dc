package userfiles

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileGivesWayOnlyToAWholeOne(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "archive")
	cut := errors.New("cut off")
	for _, c := range []struct {
		written string
		failure error
		want    string
	}{{"first", nil, "first"}, {"sec", cut, "first"}, {"third", nil, "third"}} {
		err := Replace(path, 0o640, func(file *os.File) error {
			_, err := file.WriteString(c.written)
			return errors.Join(err, c.failure)
		})
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if !errors.Is(err, c.failure) || string(got) != c.want || len(entries) != 1 {
			t.Fatalf("after writing %q: %v; the file holds %q among %v", c.written, err, got, entries)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o640 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAPathThatCannotHoldAFileIsRefusedBeforeTheWork(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "missing", "archive")} {
		err := Replace(path, 0o600, func(*os.File) error { return errors.New("the work began") })
		if !errors.As(err, new(UnwritableError)) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestReplaceRemovesWhatAKilledOneLeftAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	left, theirs := filepath.Join(dir, ".sealer-123"), filepath.Join(dir, ".sealer-notes")
	if err := errors.Join(os.WriteFile(left, []byte("half"), 0o600), os.WriteFile(theirs, []byte("mine"), 0o600)); err != nil {
		t.Fatal(err)
	}
	err := Replace(filepath.Join(dir, "slow"), 0o600, func(file *os.File) error {
		_, err := file.WriteString("under way")
		return errors.Join(err, Replace(filepath.Join(dir, "quick"), 0o600, func(*os.File) error { return nil }))
	})
	_, gone := os.Stat(left)
	_, kept := os.Stat(theirs)
	if err != nil || gone == nil || kept != nil {
		t.Errorf("got %v; the leftover: %v; the user's file: %v", err, gone, kept)
	}
}
