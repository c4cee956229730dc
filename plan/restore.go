package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// Restored says from what, and in which generation, etcd was bootstrapped anew.
type Restored struct {
	// Snapshot is a digest, and the name of a file in RestoreDir.
	Snapshot   string `json:"snapshot"`
	Generation uint64 `json:"generation"`
}

// MayRestore says why a restore to the next spec would stop with the old etcd set aside and the new one not bootstrapped.
func (s Status) MayRestore(next Spec) error {
	var obstacles []error
	if s.Paused {
		obstacles = append(obstacles, errors.New("the cluster is paused; run `sealer-seed resume`"))
	}
	for _, h := range s.Hosts {
		// Before Kubernetes has its CAs there is no etcd to lose.
		entry, _ := next.Host(h.ID)
		if entry.Role != Master || s.CAFingerprint == "" {
			continue
		}
		switch {
		case h.Unreachable || h.failsBeforeEtcd():
			obstacles = append(obstacles, fmt.Errorf("%s: %s", h.Address, h.Error))
		case h.Paused && !s.Paused:
			obstacles = append(obstacles, fmt.Errorf("%s is paused; run `sealer-seed resume %[1]s`", h.Address))
		}
	}
	if len(obstacles) == 0 {
		return nil
	}
	return fmt.Errorf("%w\nthe restore has not begun, as every master must be able to finish it", errors.Join(obstacles...))
}

// failsBeforeEtcd leaves out the failures of etcd and of all that needs it, which a restore may repair.
func (h HostStatus) failsBeforeEtcd() bool {
	return h.Failure != nil &&
		(h.Phase == PhaseFetch || h.Phase == PhaseRuntime || slices.Contains([]string{diskIsFull, StorePlan, LogIsBehind}, h.Failure.Step))
}

// Fingerprint tells one certificate authority from another.
func Fingerprint(caCert string) string { return values.DigestOf(caCert) }
