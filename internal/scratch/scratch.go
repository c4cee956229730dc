// Package scratch knows the process's temporary files, so that it can remove them when it must exit without waiting for their writers.
package scratch

import (
	"os"
	"sync"
)

var (
	mu      sync.Mutex
	tracked = map[string]bool{}
	exiting bool
)

// Track notes a temporary file or directory that has just been made, and returns what removes it.
func Track(path string) (remove func()) {
	mu.Lock()
	defer mu.Unlock()
	tracked[path] = true
	if exiting {
		_ = os.RemoveAll(path) // its writer then fails
	}
	return func() {
		_ = os.RemoveAll(path) // what stays costs only space
		Keep(path)
	}
}

// Keep ends the tracking of a file that is now whole.
func Keep(path string) {
	mu.Lock()
	defer mu.Unlock()
	delete(tracked, path)
}

// RemoveAll removes all that is tracked, now and from now on. The process is to exit next.
func RemoveAll() {
	mu.Lock()
	defer mu.Unlock()
	exiting = true
	for path := range tracked {
		_ = os.RemoveAll(path) // the next run sweeps what stays
	}
}
