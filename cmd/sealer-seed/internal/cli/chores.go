package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
)

// maxCommand keeps a request small, as every later spec carries it.
const maxCommand = 16 << 10

// operationCommand is a command that commits an operation and follows it. run gives the words for one that is done.
func (a *app) operationCommand(
	use, short string,
	run func(ctx context.Context, f *fleet.Fleet, detach bool) (string, error),
) *cobra.Command {
	var detach bool
	var timeout time.Duration
	cmd := a.clusterCommand(use, short, func(ctx context.Context, f *fleet.Fleet) error {
		if timeout <= 0 {
			return badinput.Errorf("--timeout must be positive, as in 45m")
		}
		began := time.Now()
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("--timeout %s has passed", timeout))
		defer cancel()
		outcome, err := run(ctx, f, detach)
		switch {
		case err != nil:
			return err
		case detach:
			return a.printf("%s %s", f.File.Name, conclusion(actions.ApplyOptions{Detach: true}, actions.Outcome{}))
		}
		return a.printf("%s (%s)", outcome, time.Since(began).Round(100*time.Millisecond))
	})
	cmd.Flags().BoolVar(&detach, "detach", false, "return once it is committed")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Hour, "how long to wait; the agents go on afterwards")
	return cmd
}

func (a *app) rebootCommand() *cobra.Command {
	var chore plan.Chore
	run := func(ctx context.Context, f *fleet.Fleet, detach bool) (string, error) {
		// An empty variable in a script must not reboot hosts unpatched.
		if a.given("run") && (strings.TrimSpace(chore.Run) == "" || len(chore.Run) > maxCommand) {
			return "", badinput.Errorf("--run takes a command of up to %d bytes", maxCommand)
		}
		count, err := actions.RequestChore(ctx, f, chore, a.running.Flags().Args(), detach)
		return fmt.Sprintf("%s has rebooted %d host(s)", f.File.Name, count), err
	}
	cmd := a.operationCommand("reboot [HOST...]", "Drain and reboot all hosts, or those named, one after another", run)
	cmd.Flags().StringVar(&chore.Run, "run", "", "a bash command to run as root on each drained host; if it fails, that host is not rebooted")
	cmd.Args, cmd.ValidArgsFunction = noEmptyArgument, completeHosts
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	run := func(ctx context.Context, f *fleet.Fleet, detach bool) (string, error) {
		count, err := actions.RequestChore(ctx, f, plan.Chore{Restart: a.argument()}, a.running.Flags().Args()[1:], detach)
		return fmt.Sprintf("%s has restarted %s on %d host(s)", f.File.Name, a.argument(), count), err
	}
	cmd := a.operationCommand("restart COMPONENT [HOST...]", "Restart one component on all hosts, or those named, one after another", run)
	cmd.Args = cobra.MatchAll(noEmptyArgument, func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || !slices.Contains(plan.Components, args[0]) {
			return fmt.Errorf("name one of %s; `kubectl rollout restart` restarts kube-proxy and CoreDNS", strings.Join(plan.Components, ", "))
		}
		return nil
	})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return plan.Components, cobra.ShellCompDirectiveNoFileComp
		}
		return completeHosts(cmd, args, typed)
	}
	return cmd
}

func (a *app) maintenanceCommand() *cobra.Command {
	run := func(ctx context.Context, f *fleet.Fleet, detach bool) (string, error) {
		outcome := fmt.Sprintf("%s is in maintenance, and may be switched off; `sealer-seed resume %[1]s` ends that", a.argument())
		return outcome, actions.BeginMaintenance(ctx, f, a.argument(), detach)
	}
	cmd := a.operationCommand("maintenance HOST", "Drain a host, and hold it out of service until it is resumed", run)
	cmd.Args, cmd.ValidArgsFunction = cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgument), completeHost
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	run := func(ctx context.Context, f *fleet.Fleet) error {
		outcome, err := actions.Cancel(ctx, f, a.argument())
		if err != nil {
			return err
		}
		return a.printf("%s", outcome)
	}
	cmd := a.clusterCommand("cancel [OPERATION]", "Call off an operation that is under way, such as a reboot", run)
	cmd.Args = cobra.MaximumNArgs(1)
	return cmd
}

// noEmptyArgument keeps an empty variable in a script from matching some host.
func noEmptyArgument(_ *cobra.Command, args []string) error {
	if i := slices.Index(args, ""); i >= 0 {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	return nil
}

func completeHosts(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeHost(cmd, nil, typed)
}
