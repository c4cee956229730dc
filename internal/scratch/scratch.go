// Package scratch knows the process's temporary files, so that it can remove them when it must exit without waiting for their writers.
package scratch

import (
	"errors"
	"os"
	"sync"
)

var (
	// making is held for reading from before a file is made until it is tracked, so that RemoveAll misses none.
	making  sync.RWMutex
	exiting bool
	tracked sync.Map
)

// File makes a temporary file with create, and tracks it until Remove or Keep.
func File(create func() (*os.File, error)) (file *os.File, _ error) {
	_, err := Path(func() (_ string, err error) {
		file, err = create()
		if err != nil {
			return "", err
		}
		return file.Name(), nil
	})
	return file, err
}

// Path is File for what is known by its path alone, such as a directory.
func Path(create func() (string, error)) (string, error) {
	making.RLock()
	defer making.RUnlock()
	if exiting {
		return "", errors.New("the process is exiting")
	}
	path, err := create()
	if err == nil {
		tracked.Store(path, true)
	}
	return path, err
}

// Remove removes a tracked file or directory.
func Remove(path string) {
	_ = os.RemoveAll(path) // what stays costs only space
	Keep(path)
}

// Keep ends the tracking of a file that is now whole.
func Keep(path string) { tracked.Delete(path) }

// RemoveAll removes all that is tracked, and lets nothing more be made. The process is to exit next.
func RemoveAll() {
	making.Lock()
	defer making.Unlock()
	exiting = true
	for path := range tracked.Range {
		Remove(path.(string))
	}
}
