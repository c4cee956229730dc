package seeding

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func numberedTargets(n int) []*target {
	targets := make([]*target, n)
	for i := range targets {
		targets[i] = &target{}
		targets[i].Name, targets[i].Address = fmt.Sprintf("host-%d", i), fmt.Sprintf("192.0.2.%d", i)
	}
	return targets
}

func TestEachSaysOneFailureOnce(t *testing.T) {
	targets := numberedTargets(5)
	err := each(targets, func(h *target) error {
		switch h {
		case targets[1]:
			return nil
		case targets[2]:
			return fmt.Errorf("%s: %w", h.Name, fs.ErrNotExist)
		}
		return fmt.Errorf("%s: log in at %s: %w", h.Name, h.Address, fs.ErrPermission)
	})
	const want = "host-0: log in at 192.0.2.0: permission denied\n  the same on host-3, host-4\nhost-2: file does not exist"
	if err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
	if !errors.Is(err, fs.ErrPermission) || !errors.Is(err, fs.ErrNotExist) {
		t.Error("a cause was lost")
	}
	if err := each(targets, func(*target) error { return nil }); err != nil {
		t.Errorf("no failure gave %v", err)
	}
}

func TestFirstWaitsForNoOtherHost(t *testing.T) {
	targets := numberedTargets(3)
	released := make(chan struct{})
	value, source, err := first(t.Context(), targets, func(ctx context.Context, h *target) (string, error) {
		switch h {
		case targets[0]:
			<-ctx.Done()
			close(released)
			return "", ctx.Err()
		case targets[1]:
			return "", fs.ErrPermission
		}
		return "answer", nil
	})
	if value != "answer" || source != targets[2] || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	<-released

	refuse := func(context.Context, *target) (string, error) { return "", fs.ErrPermission }
	if _, _, err := first(t.Context(), targets, refuse); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("all failing gave %v", err)
	}
	if _, _, err := first(t.Context(), nil, refuse); err == nil {
		t.Error("no host to ask gave an answer")
	}
}
