package planner

import (
	"fmt"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

// A host may get no plan between the edit and its last one, so that one must say which scripts it keeps.
func TestALeavingHostKeepsTheCleanScriptsOfTheFileThatRemovesIt(t *testing.T) {
	script := []plan.Script{{Name: "wipe", Actions: []string{"PreClean"}, Text: "true"}}
	for name, c := range map[string]struct {
		before, after []plan.Script
		removal       plan.Removal
		want          string
	}{
		"it stays in the file":         {script, script, plan.Removed, "[{wipe at PreClean true before-clean}]"},
		"it comes with the removal":    {nil, script, plan.Removed, "[{wipe at PreClean true before-clean}]"},
		"it goes with the host":        {script, nil, plan.Removed, "[]"},
		"it goes with the host's role": {script, nil, plan.Demoted, "[]"},
	} {
		spec := testSpec(3, 0)
		spec.Scripts = c.before
		s := installed(t, spec)
		s.edit(func(next *plan.Spec) { next.Scripts, next.Hosts[2].Removal = c.after, c.removal })
		s.commit(s.s.Advance("m3", fsm.Clearing))
		s.decide()
		got := "whichever it last heard of"
		if input, told := plan.InputOf[plan.ScriptsInput](s.s.Plans["m3"], plan.StoreCleanScripts); told {
			got = fmt.Sprint(input.Runs)
		}
		want(t, "what it runs when "+name, got, c.want)
	}
}
