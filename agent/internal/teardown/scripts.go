package teardown

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

// runScripts runs the kept scripts of these triggers, in their order, and forgets each that succeeds.
func runScripts(ctx context.Context, triggers ...plan.Trigger) error {
	kept, _, err := record.Load[plan.ScriptsInput](plan.CleanScripts)
	for err == nil && len(triggers) > 0 {
		i := slices.IndexFunc(kept.Runs, func(run plan.ScriptRun) bool { return run.Trigger == triggers[0] })
		if i < 0 {
			triggers = triggers[1:]
		} else if err = command.Script(ctx, "the script "+kept.Runs[i].Key, kept.Runs[i].Text, kept.Dir, kept.Env); err == nil {
			kept.Runs = slices.Delete(kept.Runs, i, i+1)
			err = record.Save(plan.CleanScripts, kept)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nto go on without this host's scripts, remove its file %s", err, plan.CleanScripts)
	}
	return nil
}
