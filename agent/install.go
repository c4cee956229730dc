package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/preflight"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	runningBinary = "/proc/self/exe"
	// abandonedAfter is the age at which a staged agent is taken to be a killed seed's.
	abandonedAfter = 10 * time.Minute
)

// Survey runs preflight.
func Survey(ctx context.Context, request api.SurveyRequest) api.Survey {
	return preflight.Run(ctx, request, host.Exists(membershipPath))
}

// Install makes the running binary this host's agent, and starts it. On a host that
// is already enrolled it only starts the agent that is there.
func Install(ctx context.Context) error {
	return exclusively(ctx, func() error {
		if host.Exists(membershipPath) {
			return host.WithSystemd(ctx, func(s host.Systemd) error { return s.Start(ctx, units.Agent.Name) })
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
		digest, err := host.FileDigest(runningBinary)
		if err != nil {
			return err
		}
		h := host.New(j)
		if err := h.Place(host.File{Path: plan.AgentBinary, Mode: 0o755, ReadBy: units.Agent.Name}, digest, copyRunningBinary); err != nil {
			return err
		}
		removeAbandonedUploads()
		return h.Run(ctx, units.Agent)
	})
}

func copyRunningBinary(w io.Writer) error {
	self, err := os.Open(runningBinary)
	if err != nil {
		return err
	}
	defer self.Close()
	_, err = io.Copy(w, self)
	return err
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
		presence, err := Identify()
		if err != nil {
			return err
		}
		if presence.ClusterID != "" && presence.ClusterID != clusterID {
			return fmt.Errorf("this host belongs to the cluster %s (%s), so nothing was removed", presence.ClusterName, presence.ClusterID)
		}
		return teardown.Run(ctx, journalPath)
	})
}

// exclusively keeps two seeds from installing or removing at once. It locks a
// directory that is always there, and so leaves no file.
func exclusively(ctx context.Context, work func() error) error {
	lock := flock.New(plan.BinDir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another install or delete on this host: %w", err)
	}
	defer lock.Close()
	return work()
}
