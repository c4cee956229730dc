package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func numberedHosts(n int) fleet.Hosts {
	hosts := make(fleet.Hosts, n)
	for i := range hosts {
		hosts[i] = &fleet.Host{}
		hosts[i].Name, hosts[i].Address = fmt.Sprintf("host-%d", i), fmt.Sprintf("192.0.2.%d", i)
	}
	return hosts
}

func TestEachSaysOneFailureOnce(t *testing.T) {
	hosts := numberedHosts(5)
	err := hosts.Each(func(h *fleet.Host) error {
		switch h {
		case hosts[1]:
			return nil
		case hosts[2]:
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
	if err := hosts.Each(func(*fleet.Host) error { return nil }); err != nil {
		t.Errorf("no failure gave %v", err)
	}
}

func TestFirstWaitsForNoOtherHost(t *testing.T) {
	hosts := numberedHosts(3)
	released := make(chan struct{})
	value, source, err := fleet.First(t.Context(), hosts, func(ctx context.Context, h *fleet.Host) (string, error) {
		switch h {
		case hosts[0]:
			<-ctx.Done()
			close(released)
			return "", ctx.Err()
		case hosts[1]:
			return "", fs.ErrPermission
		}
		return "answer", nil
	})
	if value != "answer" || source != hosts[2] || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	<-released

	refuse := func(context.Context, *fleet.Host) (string, error) { return "", fs.ErrPermission }
	if _, _, err := fleet.First(t.Context(), hosts, refuse); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("all failing gave %v", err)
	}
	if _, _, err := fleet.First(t.Context(), nil, refuse); err == nil {
		t.Error("no host to ask gave an answer")
	}
}
