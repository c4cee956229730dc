package plan

import (
	"fmt"
	"testing"
)

// A host may get no plan between the edit and its last one, so that one must say which scripts it keeps.
func TestALeavingHostKeepsTheCleanScriptsOfTheFileThatRemovesIt(t *testing.T) {
	script := []Script{{Name: "wipe", Actions: []string{"PreClean"}, Text: "true"}}
	for name, c := range map[string]struct {
		before, after []Script
		fate          Fate
		want          string
	}{
		"it stays in the file":         {script, script, Removed, "[{wipe at PreClean true before-clean}]"},
		"it comes with the removal":    {nil, script, Removed, "[{wipe at PreClean true before-clean}]"},
		"it goes with the host":        {script, nil, Removed, "[]"},
		"it goes with the host's role": {script, nil, Demoted, "[]"},
	} {
		spec := testSpec(3, 0)
		spec.Scripts = c.before
		s := installed(t, spec)
		s.edit(func(next *Spec) { next.Scripts, next.Hosts[2].Fate = c.after, c.fate })
		s.commit(s.s.Advance("m3", Clearing))
		s.decide()
		got := "whichever it last heard of"
		if step, told := s.s.Plans["m3"].Step(KeepCleanScripts); told {
			got = fmt.Sprint(step.Scripts.Runs)
		}
		want(t, "what it runs when "+name, got, c.want)
	}
}
