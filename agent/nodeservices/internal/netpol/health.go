package netpol

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/probe"
)

// part is something that can fail by itself.
type part int

const (
	writingRules part = iota
	knowingCluster
	readingSandboxes
	reachingAPI
	saving
	// apiAway is only logged.
	apiAway
)

// health has the present failure of each part, and logs each as it comes.
type health struct {
	log      *slog.Logger
	mu       sync.Mutex
	failures [apiAway + 1]error
}

func (h *health) note(p part, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.failures[p]
	h.failures[p] = err
	switch {
	case err != nil && p == apiAway && before == nil:
		h.log.Warn("the rules follow the policies as they were last seen", "reason", err)
	case err != nil && p != apiAway && (before == nil || before.Error() != err.Error()):
		h.log.Warn("NetworkPolicy is not enforced as declared", "reason", err)
	}
}

// verdict is nil while the policies are enforced.
func (h *health) verdict() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(h.failures[:apiAway]...); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return nil
}

// question asks for a round, which looks at the kernel's rules, and takes the verdict after it.
type question chan error

// ask is the probe.Check of a loop that takes questions until stopped is closed.
func ask(ctx context.Context, questions chan<- question, stopped <-chan struct{}) error {
	q := make(question, 1)
	for {
		select {
		case questions <- q:
			questions = nil
		case verdict := <-q:
			return verdict
		case <-stopped:
			return probe.ErrUnanswered
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", probe.ErrUnanswered, ctx.Err())
		}
	}
}
