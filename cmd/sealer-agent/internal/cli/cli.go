// Package cli is the agent's command line. The hidden commands are for the seed.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/cmd/sealer-agent/internal/daemon"
	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	oneShotDeadline = 5 * time.Minute
	// uninstallDeadline leaves its scripts as long as any others.
	uninstallDeadline = 30*time.Minute + oneShotDeadline
)

// Main runs a command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if err := refuseOlderSeed(os.Getenv); err != nil {
		fmt.Fprintln(stderr, err)
		return api.ExitOlderSeed
	}
	settleEnvironment()
	syscall.Umask(0o022)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	log := newLog(stderr)

	root := &cobra.Command{
		Use:           "sealer-agent",
		Short:         "Installs this Kubernetes host and keeps it as declared",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	exitCode := 2
	add := func(use, short string, run func(context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Hidden: short == "", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
			exitCode = 1
			return run(ctx)
		}}
		root.AddCommand(cmd)
		return cmd
	}

	add("run", "Run the agent (sealer-agent.service)", func(ctx context.Context) error { return daemon.Run(ctx, log) })
	add("node-services", "Run the API proxy, the registry mirror and the pod network (sealer-node.service)", func(ctx context.Context) error {
		ready := func() { daemon.NotifyReady(ctx, func() {}) }
		return nodeservices.Run(
			ctx,
			nodeservices.Options{Path: plan.NodeServices, PodNetworkArgs: []string{"pod-network"}, Log: log, Ready: ready},
		)
	})
	add("version", "Print the version", func(context.Context) error {
		_, err := fmt.Fprintln(stdout, "sealer-agent", release.Version())
		return err
	})
	add("identify", "Print, as JSON, which cluster this host belongs to", func(ctx context.Context) error {
		info, err := agent.Identify()
		if err != nil {
			return err
		}
		info.Running = daemon.Running(ctx)
		return json.NewEncoder(stdout).Encode(info)
	})
	add("status", "Show how this host stands", bounded(func(ctx context.Context) error { return printStatus(ctx, stdout) }))
	add("pause", "Stop the agent from changing this host, also after a reboot", func(context.Context) error { return agent.SetPaused(true) })
	add("resume", "End this host's pause", func(context.Context) error { return agent.SetPaused(false) })
	var clusterID string
	add("uninstall", "Remove everything that sealer installed on this host, its etcd data included", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(command.WithLog(ctx, log), uninstallDeadline)
		defer cancel()
		return agent.Uninstall(ctx, clusterID)
	}).Flags().StringVar(&clusterID, "cluster-id", "", "the ID that `identify` prints, as a confirmation")

	add("pod-network", "", func(ctx context.Context) error { return nodeservices.RunPodNetwork(ctx, stdin, log) })
	add("install", "", bounded(func(ctx context.Context) error {
		var request api.InstallRequest
		if err := json.NewDecoder(stdin).Decode(&request); err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("read the request: %w", err)
		}
		return agent.Install(ctx, request)
	}))
	add("join", "", bounded(func(ctx context.Context) error {
		var invitation api.Invitation
		if err := json.NewDecoder(stdin).Decode(&invitation); err != nil || len(invitation.Masters) == 0 {
			return errors.New("standard input holds no invitation")
		}
		return daemon.Join(ctx, invitation)
	}))
	add("check-connectivity", "", bounded(func(ctx context.Context) error { return agent.CheckConnectivity(ctx, stdin, stdout) }))
	add("offer", "", bounded(func(ctx context.Context) error { return agent.Offer(ctx, stdin, stdout) }))
	add("inspect", "", bounded(func(ctx context.Context) error {
		status, err := daemon.InspectForRecovery(ctx)
		if err != nil {
			return err
		}
		return json.NewEncoder(stdout).Encode(status)
	}))
	add("certs", "", func(context.Context) error { return json.NewEncoder(stdout).Encode(agent.Certificates()) })
	add("history", "", func(context.Context) error {
		entries, err := history.Read(plan.HistoryFile)
		if err != nil {
			return err
		}
		return json.NewEncoder(stdout).Encode(entries)
	})
	var sum string
	var size int64
	// The upload takes as long as the operator's link needs.
	stage := add("stage-restore", "", func(ctx context.Context) error { return agent.StageRestore(ctx, stdin, sum, size) })
	stage.Flags().StringVar(&sum, "sha256", "", "the digest of the snapshot on standard input")
	stage.Flags().Int64Var(&size, "size", 0, "its size in bytes")
	add("try-recover", "", bounded(daemon.TryRecover))
	add("rebuild-log", "", bounded(daemon.RebuildLog))
	add("stand-down", "", bounded(daemon.StandDown))
	var rejoining []string
	add("recover", "", bounded(func(ctx context.Context) error { return daemon.Recover(ctx, rejoining) })).
		Flags().StringSliceVar(&rejoining, "rejoining", nil, "the agents that have stood down")
	var action string
	add("upgrade", "", bounded(func(ctx context.Context) error {
		var request api.UpgradeRequest
		if err := json.NewDecoder(stdin).Decode(&request); err != nil {
			return fmt.Errorf("read the request: %w", err)
		}
		return agent.Upgrade(ctx, api.UpgradeAction(action), request, daemon.Migrate)
	})).Flags().StringVar(&action, "action", "", "the part of the upgrade to carry out")
	var format int
	add("pipe", "", func(ctx context.Context) error {
		if format != release.Format {
			return fmt.Errorf("this agent is of format %d, not %d; run `sealer-seed apply --upgrade-agents`", release.Format, format)
		}
		return daemon.Pipe(ctx, stdin, stdout)
	}).Flags().IntVar(&format, "format", 0, "the format of the caller")
	add("preflight", "", bounded(func(ctx context.Context) error {
		var request api.PreflightRequest
		if err := json.NewDecoder(stdin).Decode(&request); err != nil {
			return fmt.Errorf("read the request: %w", err)
		}
		result, err := agent.Preflight(ctx, request)
		if err != nil {
			return err
		}
		return json.NewEncoder(stdout).Encode(result)
	}))

	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(stderr, err)
		return exitCode
	}
	return 0
}

func bounded(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, oneShotDeadline)
		defer cancel()
		return run(ctx)
	}
}
