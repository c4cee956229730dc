package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// abandonedAfter is the age at which a staged agent is taken to be a killed seed's.
const abandonedAfter = 10 * time.Minute

// Install makes the running binary this host's agent, and starts it. On a host that
// is already enrolled it starts the agent that is there. Either way it first opens the
// firewall, unless the request is empty.
func Install(ctx context.Context, request api.InstallRequest) error {
	openFirewall := func() error {
		if request.Role == "" {
			return nil
		}
		return firewall.Open(ctx, request)
	}
	return exclusively(ctx, func() error {
		if host.Local.Exists(membershipPath) {
			if err := openFirewall(); err != nil {
				return err
			}
			return host.Local.Systemd.Start(ctx, units.Agent.Name)
		}
		j, err := journal.Open(journalPath)
		if err != nil {
			return err
		}
		err = j.Write(func(e *journal.Entries) {
			e.Owned[plan.AgentDir], e.Owned[plan.AgentBinary] = journal.Whole, journal.Whole
		})
		if err != nil {
			return err
		}
		if err := os.Chmod(plan.AgentDir, 0o700); err != nil {
			return err
		}
		h := host.New(host.Local, j)
		if err := h.PlaceAgent(units.Agent.Name); err != nil {
			return err
		}
		removeAbandonedUploads()
		// Only now is there an agent on the host that `delete` can ask to close it again.
		if err := openFirewall(); err != nil {
			return err
		}
		if request.NewIdentity {
			// Stopped first, it cannot go on under the old ID if this is cut short.
			if err := host.Local.Systemd.Stop(ctx, units.Agent.Name); err != nil {
				return err
			}
			if _, err := newIdentity(); err != nil {
				return err
			}
		}
		return h.Run(ctx, units.Agent)
	})
}

func removeAbandonedUploads() {
	staged, _ := filepath.Glob(plan.StagedAgentPrefix + "*")
	for _, path := range staged {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(path) // delete removes what stays
		}
	}
}

// Uninstall removes all that was installed here, provided that the host belongs
// to the cluster with this ID, or to none.
func Uninstall(ctx context.Context, clusterID string) error {
	return exclusively(ctx, func() error {
		info, err := Identify()
		if err != nil {
			return err
		}
		if err := mayUninstall(host.Local.Root, info, clusterID); err != nil {
			return err
		}
		// A plan that cannot be read must not keep a host from being cleared.
		held, _, _ := record.Load[plan.Plan](planPath)
		return teardown.Run(ctx, journalPath, held.Host.Removal == plan.Removed)
	})
}

func mayUninstall(files host.Root, info api.AgentInfo, clusterID string) error {
	switch {
	case info.ClusterID == "":
		return nil
	case info.ClusterID != clusterID:
		return fmt.Errorf(
			"this host belongs to the cluster %s, so nothing was removed; to clear it all the same, run `sealer-agent uninstall --cluster-id %s` on it",
			info.ClusterName,
			info.ClusterID,
		)
	case !files.Exists(journalPath) && files.Exists(units.Kubelet.Path()):
		return fmt.Errorf(
			"%s is missing, which says what was installed here, so nothing was removed; put it back from %[1]s.copy, or re-image the host",
			journalPath,
		)
	}
	return nil
}

// exclusively keeps two seeds from installing or removing at once. It locks a
// directory that is always there, and so leaves no file.
func exclusively(ctx context.Context, work func() error) error {
	return locked(ctx, (*flock.Flock).TryLockContext, work)
}

func locked(ctx context.Context, take func(*flock.Flock, context.Context, time.Duration) (bool, error), work func() error) error {
	lock := flock.New(plan.BinDir, flock.SetFlag(os.O_RDONLY))
	if _, err := take(lock, ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another check, install or delete on this host: %w", err)
	}
	defer lock.Close()
	return work()
}
