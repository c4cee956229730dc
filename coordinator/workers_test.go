package coordinator

import (
	"slices"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestACloudWorkersPauseIsCommitted(t *testing.T) {
	t.Parallel()
	leader, worker := bootstrap(t, 1)[0], newHost(t, plan.Worker)
	// The API of a staged cluster never opens, so its leader makes no call to the cloud.
	spec := stagedSpec(leader, worker)
	spec.Cloud.RAMRole = "masters"
	commitSpec(t, spec, leader)
	for _, paused := range []bool{true, false} {
		leader.leaderTerm.Load().hear(worker.entry.ID, plan.Report{Paused: paused})
		eventually(t, "the state says as the worker does", func() bool {
			return slices.Contains(leader.machine.state().PausedWorkers, worker.entry.ID) == paused
		})
	}
}
