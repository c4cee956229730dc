package agent

import (
	"log/slog"
	"os"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// SetPaused pauses or resumes this host. It needs neither the agent nor quorum, and lasts across reboots.
func SetPaused(paused bool) error {
	if !host.Local.Exists(membershipPath) {
		return ErrNotEnrolled
	}
	return setPaused(plan.PauseFile, plan.HistoryFile, paused)
}

func setPaused(marker, historyFile string, paused bool) (err error) {
	was, text := host.Local.Exists(marker), "resumed this host"
	if paused {
		text, err = "paused this host", record.Save(marker, true)
	} else {
		err = os.RemoveAll(marker)
	}
	if err == nil && was != paused {
		history.New(historyFile, slog.Default()).Event(plan.Event{Kind: plan.EventOperator, Text: text})
	}
	return err
}

// Certificates lists this host's certificates for Kubernetes.
func Certificates() []api.Certificate { return steps.Certificates(host.Local.Root) }
