package source

import (
	"fmt"
	"sync"
)

// reporter passes the lines of parallel fetches to a callback, which may be nil, one at a time.
type reporter struct {
	mu       sync.Mutex
	callback func(string)
}

func (r *reporter) printf(format string, args ...any) {
	if r.callback == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callback(fmt.Sprintf(format, args...))
}
