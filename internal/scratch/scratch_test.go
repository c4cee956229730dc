package scratch

import (
	"os"
	"sync"
	"testing"
)

func TestRemoveAllMissesNoFileThatIsBeingMade(t *testing.T) {
	dir := t.TempDir()
	t.Cleanup(func() { exiting = false })
	var started, writers sync.WaitGroup
	for range 8 {
		started.Add(1)
		begun := sync.OnceFunc(started.Done)
		writers.Go(func() {
			for {
				file, err := File(func() (*os.File, error) {
					defer begun()
					return os.CreateTemp(dir, "")
				})
				if err != nil {
					return
				}
				file.Close()
			}
		})
	}
	started.Wait()
	RemoveAll()
	left, err := os.ReadDir(dir)
	writers.Wait()
	if err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
