package agent

import (
	"errors"
	"log/slog"
	"os"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// startFailurePath is not on the disk, which may be the cause.
const startFailurePath = "/run/sealer-start-failure"

// NoteStart keeps why the agent could not start, for `identify` to tell. With nil, it has started.
func NoteStart(failure error) {
	// The failure is in the agent's log too.
	if failure == nil {
		_ = os.Remove(startFailurePath)
	} else {
		_ = record.Save(startFailurePath, failure.Error())
	}
}

// RepairStateFiles puts back, from its copy, each damaged file that no master could give back.
func RepairStateFiles() error {
	return errors.Join(record.Repair(identityPath), record.Repair(membershipPath), record.Repair(journalPath))
}

// loadPlan sets a damaged plan aside, since any master sends it again.
func loadPlan(path string, log *slog.Logger) (plan.Plan, error) {
	stored, _, err := record.Load[plan.Plan](path)
	if errors.Is(err, record.ErrDamaged) {
		log.Warn("the plan is set aside", "error", err)
		return plan.Plan{}, os.Rename(path, path+".damaged")
	}
	return stored, err
}
