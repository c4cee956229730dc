package materials

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEntryIsFilledOncePerRecipe(t *testing.T) {
	c := cache(t.TempDir())
	var fills atomic.Int32
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			if _, err := c.entry(t.Context(), "thing", i%2, func(string) error { fills.Add(1); return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 2 {
		t.Errorf("two recipes were filled %d times", fills.Load())
	}
}

func TestFailedEntryLeavesNothing(t *testing.T) {
	c := cache(t.TempDir())
	interrupted := errors.New("interrupted")
	_, err := c.entry(t.Context(), "thing", 1, func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o644), interrupted)
	})
	if !errors.Is(err, interrupted) {
		t.Fatalf("got %v", err)
	}
	dir, err := c.entry(t.Context(), "thing", 1, func(dir string) error { return os.WriteFile(filepath.Join(dir, "whole"), nil, 0o644) })
	if err != nil || exists(filepath.Join(dir, "half")) || !exists(filepath.Join(dir, "whole")) {
		t.Errorf("the second attempt did not start afresh: %v", err)
	}
}

func TestArchiveDependsOnlyOnContent(t *testing.T) {
	build := func(reversed bool) Blob {
		file := filepath.Join(t.TempDir(), "program")
		if err := os.WriteFile(file, []byte("code"), 0o600); err != nil {
			t.Fatal(err)
		}
		a, b := member{Name: "usr/bin/a", From: file, Capability: bindLowPorts}, member{Name: "bin/b", Link: "a"}
		if reversed {
			a, b = b, a
		}
		blob, err := cache(t.TempDir()).archive(t.Context(), "test", a, b)
		if err != nil {
			t.Fatal(err)
		}
		return blob
	}
	if first, second := build(false), build(true); first.Digest != second.Digest || first.DiffID == first.Digest {
		t.Errorf("got %+v and %+v", first, second)
	}
}
