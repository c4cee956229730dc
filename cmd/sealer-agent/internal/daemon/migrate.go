package daemon

import (
	"errors"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/plan"
)

// Migrate brings what an older agent has stored to this build's format, and reads all of it
// as this build will. The records of format 1 are converted as they are read, so it writes nothing.
//
// It runs with the agent stopped, and always on the state as the older agent left it: an error or a
// kill has the copy put back. Each master converts its own raft log, perhaps much later than the
// others, so a conversion must be deterministic and keep each entry's index and term.
func Migrate() error {
	return errors.Join(agent.VerifyState(plan.AgentDir), coordinator.VerifyLog(raftDir))
}
