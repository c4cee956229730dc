package simulation

import (
	"reflect"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

// memory saves most of a schedule's cost. A step that found nothing to do is not run again while the plan, the host,
// the journal and the answers that it got from servers are the same. TestASeedReplays shows that this changes no schedule.
type memory struct {
	held map[plan.StepKind]findings
	// entries is the journal as of the host's revision.
	entries journal.Entries
	// answers are those that the running step has had.
	answers map[string]bool
}

// findings is all that one run of a step went by.
type findings struct {
	at       time.Time
	stamp    plan.Stamp
	revision int
	answers  map[string]bool
}

func newMemory() memory { return memory{held: map[plan.StepKind]findings{}} }

// hostRevision also counts changes of the journal, which do not pass through the fake.
func (a *agent) hostRevision() int {
	m := a.machine
	entries := m.journal.Read()
	if !reflect.DeepEqual(entries, a.entries) {
		a.entries = entries
		m.revision++
	}
	return m.revision
}

func (a *agent) beginRecording(whole plan.Plan) findings {
	a.answers = map[string]bool{}
	return findings{at: time.Now(), stamp: whole.Stamp, revision: a.hostRevision(), answers: a.answers}
}

// remember passes over a step that has waited, since the answers changed under it. One that has acted is behind the host's revision.
func (a *agent) remember(step plan.Step, found findings) {
	if time.Now().Equal(found.at) && !a.machine.world.repeatsSteps {
		a.held[step.Kind] = found
	}
}

func (a *agent) stillHolds(whole plan.Plan, step plan.Step) bool {
	found, held := a.held[step.Kind]
	if !held || found.stamp != whole.Stamp || found.revision != a.hostRevision() {
		return false
	}
	for server, was := range found.answers {
		if a.machine.isUp(server) != was {
			return false
		}
	}
	return true
}
