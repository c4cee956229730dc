package volumes

import (
	"errors"
	"log/slog"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// In these files the services tell the agent whether they work.
const (
	hostHealth        = plan.VolumesDir + "/host-health.json"
	provisionerHealth = plan.VolumesDir + "/provisioner-health.json"
)

var errNoAPI = errors.New("the service for local volumes has not reached the API")

type healthRecord struct {
	Config  Config `json:"config"`
	Problem string `json:"problem,omitempty"`
}

// health writes its file only when the verdict changes.
type health struct {
	root    host.Root
	file    string
	config  Config
	log     *slog.Logger
	written healthRecord
}

func (h *health) report(problem error) {
	now := healthRecord{Config: h.config}
	if problem != nil {
		now.Problem = problem.Error()
	}
	if now == h.written {
		return
	}
	// A full disk must not stop the removals that would free it.
	if err := record.Save(h.root.Path(h.file), now); err != nil {
		h.log.Warn("the agent cannot be told whether local volumes work", "error", err)
		return
	}
	h.written = now
}

// Verify fails unless the services work, and with this configuration.
func Verify(root host.Root, c Config) error {
	files := []string{hostHealth}
	if c.ProvisionerKubeconfig != "" {
		files = append(files, provisionerHealth)
	}
	for _, file := range files {
		found, _, err := record.Load[healthRecord](root.Path(file))
		switch {
		case err != nil:
			return err
		case found.Config != c:
			return errors.New("the service for local volumes has not started")
		case found.Problem != "":
			return errors.New(found.Problem)
		}
	}
	return nil
}
