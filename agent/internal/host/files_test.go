package host

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is an empty directory, and a Host whose journal is elsewhere.
type machine struct {
	*Host
	root, journalPath string
}

func newMachine(t *testing.T) machine {
	return machine{root: t.TempDir(), journalPath: filepath.Join(t.TempDir(), "journal.json")}.restarted()
}

// restarted knows only what is on disk.
func (m machine) restarted() machine {
	m.Host = New(Local, must(journal.Open(m.journalPath)))
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func put(t *testing.T, path, content string) string {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644), os.Chmod(path, 0o644)))
	return path
}

func wantFile(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	if gotMode := must(os.Stat(path)).Mode().Perm(); string(got) != content || gotMode != mode {
		t.Errorf("%s holds %.40q with mode %o, want %.40q with mode %o", path, got, gotMode, content, mode)
	}
}

func TestWhatIsNotOursIsNeverOverwritten(t *testing.T) {
	m := newMachine(t)
	file := put(t, m.path("dir/file"), "theirs")
	check(t, errors.Join(os.Symlink(file, m.path("link")), os.Symlink(m.path("nowhere"), m.path("broken"))))
	for _, path := range []string{file, m.path("dir"), m.path("link"), m.path("broken")} {
		for act, err := range map[string]error{
			"Write": m.Write(File{Path: path, Mode: 0o600, ReadBy: "a.service"}, "ours"),
			"Link":  m.Link(path, m.path("ours")),
			"Claim": m.Claim(path),
		} {
			if !errors.Is(err, ErrNotOurs) || !strings.Contains(err.Error(), path) {
				t.Errorf("%s %s: got %v", act, path, err)
			}
		}
		check(t, m.ClaimIfVacant(path))
	}
	// A file that already is as wanted serves, and stays theirs.
	check(t, m.Write(File{Path: file, Mode: 0o644}, "theirs"))

	wantFile(t, m.path("link"), "theirs", 0o644)
	if entries := m.Journal.Read(); len(entries.Owned)+len(entries.Restarts) > 0 || m.Exists(m.path("nowhere")) {
		t.Errorf("the journal holds %+v, or a link was written through", entries)
	}
}

func TestAFileIsClaimedOnDiskBeforeItIsWritten(t *testing.T) {
	m := newMachine(t)
	f := File{Path: m.path("a/b/file"), Mode: 0o640, ReadBy: "a.service"}
	check(t, m.Place(f, image.DigestOf([]byte("new")), func(w io.Writer) error {
		entries := m.restarted().Journal.Read()
		want := map[string]journal.Ownership{m.path("a"): journal.IfEmpty, m.path("a/b"): journal.IfEmpty, f.Path: journal.Whole}
		if !maps.Equal(entries.Owned, want) || !entries.Restarts["a.service"] || m.Exists(f.Path) {
			t.Errorf("while writing, the journal holds %+v and the file exists = %v", entries, m.Exists(f.Path))
		}
		_, err := io.WriteString(w, "new")
		return err
	}))
	wantFile(t, f.Path, "new", 0o640)
	if m.Owns(m.path("a/b/neighbour")) || m.Owns(f.Path+"2") {
		t.Error("the claim covers the file's neighbours")
	}
}

func TestNothingIsWrittenWhenTheJournalCannotBe(t *testing.T) {
	m := newMachine(t)
	check(t, os.Mkdir(m.journalPath, 0o700))
	if m.Write(File{Path: m.path("a/file"), Mode: 0o644}, "x") == nil || m.Link(m.path("b/link"), "x") == nil {
		t.Error("got no error")
	}
	if left := must(os.ReadDir(m.root)); len(left) > 0 {
		t.Errorf("made %v", left)
	}
}

func TestOfAnEmptyDirectoryOnlyTheContentsAreClaimed(t *testing.T) {
	m := newMachine(t)
	put(t, m.path("disk/lost+found/#12"), "")
	check(t, os.MkdirAll(m.path("disk/empty/too"), 0o755))
	check(t, m.Claim(m.path("disk")))
	if got := m.Journal.Read().Owned; !maps.Equal(got, map[string]journal.Ownership{m.path("disk"): journal.Contents}) {
		t.Errorf("owned: %v", got)
	}
	file := put(t, m.path("disk/by-a-program"), "old")
	check(t, m.Write(File{Path: file, Mode: 0o600}, "new"))
	wantFile(t, file, "new", 0o600)
}

func TestWriteActsOnlyOnADifference(t *testing.T) {
	m := newMachine(t)
	f := File{Path: m.path("file"), Mode: 0o600, ReadBy: "a.service"}
	for _, c := range []struct {
		name    string
		before  func() error
		changes bool
	}{
		{"missing", func() error { return nil }, true},
		{"as wanted", func() error { return nil }, false},
		{"edited", func() error { return os.WriteFile(f.Path, []byte("edit"), 0o600) }, true},
		{"made readable", func() error { return os.Chmod(f.Path, 0o644) }, true},
		{"left half-written", func() error { return os.Rename(put(t, f.Path, "a longer leftover"), StagingPath(f.Path)) }, true},
	} {
		check(t, errors.Join(c.before(), m.Restarted(f.ReadBy), m.Write(f, "ours")))
		wantFile(t, f.Path, "ours", 0o600)
		if got := m.Journal.Read().Restarts[f.ReadBy]; got != c.changes || m.Exists(StagingPath(f.Path)) {
			t.Errorf("%s: restart = %v, want %v and no staging file", c.name, got, c.changes)
		}
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	m := newMachine(t)
	f, broken := File{Path: m.path("file"), Mode: 0o644}, errors.New("broken")
	check(t, m.Write(f, "old"))
	err := m.Place(f, image.DigestOf([]byte("new")), func(w io.Writer) error {
		_, err := io.WriteString(w, "ne")
		return errors.Join(err, broken)
	})
	if !errors.Is(err, broken) || m.Exists(StagingPath(f.Path)) {
		t.Errorf("got %v, and a staging file = %v", err, m.Exists(StagingPath(f.Path)))
	}
	wantFile(t, f.Path, "old", 0o644)
}

func TestOurLinkIsReplacedAndNotWrittenThrough(t *testing.T) {
	m := newMachine(t)
	link, first, second := m.path("new/link"), put(t, m.path("first"), "1"), put(t, m.path("second"), "2")
	check(t, errors.Join(m.Link(link, first), m.restarted().Link(link, second)))
	wantFile(t, link, "2", 0o644)
	check(t, m.Write(File{Path: link, Mode: 0o644}, "ours"))
	wantFile(t, link, "ours", 0o644)
	wantFile(t, second, "2", 0o644)
}

func TestGeneratedRunsOncePerInputAndRestores(t *testing.T) {
	m := newMachine(t)
	check(t, m.Claim(m.path("out")))
	files := []File{{Path: m.path("out/a"), Mode: 0o600}, {Path: m.path("out/b"), Mode: 0o600}, {Path: m.path("out/never"), Mode: 0o600}}
	runs := 0
	generate := func(input string, outcome error) error {
		return m.restarted().Generated("conf", input, files, func() error {
			runs++
			put(t, files[0].Path, "a of "+input)
			put(t, files[1].Path, "b of "+input)
			return outcome
		})
	}
	expect := func(input string, wantRuns int) {
		t.Helper()
		check(t, generate(input, nil))
		wantFile(t, files[0].Path, "a of "+input, 0o600)
		wantFile(t, files[1].Path, "b of "+input, 0o600)
		if runs != wantRuns || m.Exists(files[2].Path) {
			t.Errorf("ran %d times, want %d and no third file", runs, wantRuns)
		}
	}
	expect("one", 1)
	check(t, os.Remove(files[0].Path))
	put(t, files[1].Path, "edited")
	expect("one", 1)

	broken := errors.New("broken")
	if err := generate("two", broken); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	expect("two", 3)
}
