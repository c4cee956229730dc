package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

func (a *app) rotateCommand() *cobra.Command {
	var options actions.RotateOptions
	var retire bool
	var timeout time.Duration
	const short = "Replace the cluster's CAs and keys, or those named"
	cmd := a.clusterCommand("rotate [KEY...]", short, func(ctx context.Context, f *fleet.Fleet) error {
		keys := lists.Map(a.running.Flags().Args(), func(name string) plan.Key { return plan.Key(name) })
		switch {
		case timeout <= 0:
			return badinput.Errorf("--timeout must be positive, as in 45m")
		case retire && len(keys) > 0:
			return badinput.Errorf("--retire drops all old keys of the last rotation; name none")
		case options.Force && !retire:
			return badinput.Errorf("--force goes only with --retire")
		}
		options.Confirm = func(what string) error { return a.confirm(ctx, what, f.File.Name) }
		work, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("--timeout %s has passed", timeout))
		defer cancel()
		var err error
		result := "uses its new keys; get new kubeconfigs and tokens, and then drop the old keys with `sealer-seed rotate --retire`"
		if retire {
			result, err = "has dropped its old keys; take a backup, since older ones hold them", actions.RetireKeys(work, f, options)
		} else {
			err = actions.Rotate(work, f, keys, options)
		}
		if err != nil {
			return err
		}
		if options.Detach {
			result = "goes on by itself; `sealer-seed status --watch` follows it"
		}
		return a.printf("%s %s", f.File.Name, result)
	})
	cmd.Long = short + ". A KEY is one of " + plan.NameKeys(plan.AllKeys) + "."
	cmd.Args, cmd.ValidArgs = cobra.ArbitraryArgs, lists.Map(plan.AllKeys, func(key plan.Key) string { return string(key) })
	cmd.Flags().BoolVar(&retire, "retire", false, "drop the old keys, after naming what still depends on them")
	cmd.Flags().BoolVar(&options.Force, "force", false, "with --retire, go on although hosts, pods or tokens depend on the old keys")
	cmd.Flags().BoolVar(&options.Detach, "detach", false, "return once the cluster can finish without this machine")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Hour, "how long to wait; the agents go on afterwards")
	a.addYesFlag(cmd)
	return cmd
}
