package teardown

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
)

// plant makes a tree from entries of the forms "dir/", "file" and "link -> target".
func plant(t *testing.T, entries []string) string {
	root := t.TempDir()
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err != nil {
			t.Fatal(err)
		}
		switch {
		case isLink:
			err = os.Symlink(filepath.Join(root, target), path)
		case strings.HasSuffix(name, "/"):
			err = os.Mkdir(path, 0o755)
		default:
			err = os.WriteFile(path, nil, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func list(t *testing.T, root string) (names []string) {
	if err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names[1:]
}

func TestRemove(t *testing.T) {
	type tree = []string
	for name, c := range map[string]struct {
		how           journal.Ownership
		before, after tree
	}{
		"a file and its staging copy":  {journal.Whole, tree{"x", ".x.sealer-new", "x2"}, tree{"x2"}},
		"a directory":                  {journal.Whole, tree{"x/a/b", "x/.hidden", "x2/c"}, tree{"x2", "x2/c"}},
		"what was never made":          {journal.Whole, nil, nil},
		"links inside a directory":     {journal.Whole, tree{"x/d -> theirs", "x/a/f -> theirs/data", "theirs/data"}, tree{"theirs", "theirs/data"}},
		"a link to a file":             {journal.Whole, tree{"x -> data", "data"}, tree{"data"}},
		"a link to a directory":        {journal.Whole, tree{"x -> theirs", "theirs/data"}, tree{"theirs", "theirs/data"}},
		"a link as the staging copy":   {journal.Whole, tree{".x.sealer-new -> theirs", "theirs/data"}, tree{"theirs", "theirs/data"}},
		"a broken link":                {journal.Whole, tree{"x -> nowhere"}, nil},
		"the contents of a disk":       {journal.Contents, tree{"x/a/b", "x/lost+found/", "x/d -> theirs", "theirs/data"}, tree{"theirs", "theirs/data", "x", "x/lost+found"}},
		"contents claimed by a link":   {journal.Contents, tree{"x -> disk", "disk/ours"}, tree{"disk", "x"}},
		"contents that are gone":       {journal.Contents, nil, nil},
		"an empty parent":              {journal.IfEmpty, tree{"x/"}, nil},
		"a parent that others now use": {journal.IfEmpty, tree{"x/theirs"}, tree{"x", "x/theirs"}},
		"a link in a parent's place":   {journal.IfEmpty, tree{"x -> theirs", "theirs/"}, tree{"theirs", "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := plant(t, c.before)
			// An interrupted delete is run again.
			for range 2 {
				if err := Remove(host.Local, filepath.Join(root, "x"), c.how); err != nil {
					t.Fatal(err)
				}
				if got := list(t, root); !slices.Equal(got, c.after) {
					t.Fatalf("left %v, want %v", got, c.after)
				}
			}
		})
	}
}

func TestALinkThatLeadsElsewhereTodayIsNotFollowed(t *testing.T) {
	root := plant(t, []string{"x -> disk", "disk/", "theirs/data"})
	link := filepath.Join(root, "x")
	book, err := journal.Open(filepath.Join(root, "journal.json"))
	h := host.New(host.Local, book)
	if err == nil {
		err = h.Claim(link)
	}
	if err != nil || TakenOver(h, link) {
		t.Fatalf("the claimed directory is not ours: %v", err)
	}
	if err := errors.Join(os.Remove(link), os.Symlink(filepath.Join(root, "theirs"), link)); err != nil {
		t.Fatal(err)
	}
	if !TakenOver(h, link) {
		t.Error("another directory counts as ours")
	}
}

func TestAMountAtADirectoryOfOursIsNotOurs(t *testing.T) {
	const dir = "/var/lib/kubelet"
	for name, c := range map[string]struct {
		top  mountinfo.Info
		want bool
	}{
		"a share":                {mountinfo.Info{Mountpoint: dir, Minor: 50, Root: "/"}, true},
		"another directory":      {mountinfo.Info{Mountpoint: dir, Major: 8, Root: "/theirs"}, true},
		"the directory itself":   {mountinfo.Info{Mountpoint: dir, Major: 8, Root: "/lib/kubelet"}, false},
		"a name that only fits":  {mountinfo.Info{Mountpoint: "/var/lib/kube", Minor: 50, Root: "/"}, false},
		"a disk around all this": {mountinfo.Info{Mountpoint: "/var/lib", Minor: 50, Root: "/"}, false},
	} {
		got := mountedOver(dir, []*mountinfo.Info{{Mountpoint: "/", Major: 7, Root: "/"}, {Mountpoint: "/var", Major: 8, Root: "/"}, &c.top})
		if got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
