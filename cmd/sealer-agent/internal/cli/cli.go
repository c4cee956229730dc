// Package cli is the agent's command line. The hidden commands are for the seed and for the agent itself.
package cli

import (
	"bufio"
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
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	oneShotDeadline = 5 * time.Minute
	// uninstallDeadline leaves its scripts as long as any others.
	uninstallDeadline = 30*time.Minute + oneShotDeadline
)

// program is the command line of one run.
type program struct {
	root   *cobra.Command
	stdin  *bufio.Reader
	stdout io.Writer
	// seedFormat is that of the seed that started the program.
	seedFormat int
	// exitCode is that of a failure: of usage, until a command begins.
	exitCode int
}

// add hides a command that has no summary.
func (p *program) add(use, short string, run func(context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Hidden: short == "", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		p.exitCode = 1
		return run(cmd.Context())
	}}
	p.root.AddCommand(cmd)
	return cmd
}

// Main runs a command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	p := &program{stdin: bufio.NewReader(stdin), stdout: stdout, seedFormat: seedFormat(), exitCode: 2}
	if err := refuseOlderSeed(p.seedFormat); err != nil {
		fmt.Fprintln(stderr, err)
		return api.ExitOlderSeed
	}
	settleEnvironment()
	syscall.Umask(0o022)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	log := newLog(stderr)

	p.root = &cobra.Command{
		Use:           "sealer-agent",
		Short:         "Installs this Kubernetes host and keeps it as declared",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	p.root.CompletionOptions.DisableDefaultCmd = true

	p.add("run", "Run the agent (sealer-agent.service)", func(ctx context.Context) error { return daemon.Run(ctx, log) })
	const nodeSummary = "Run the API proxy, the registry mirror and the pod network (sealer-node.service)"
	p.add("node-services", nodeSummary, func(ctx context.Context) error {
		ready := func() { daemon.NotifyReady(ctx, func() {}) }
		return nodeservices.Run(ctx, nodeservices.Options{
			Path: plan.NodeServices, Socket: plan.NodeServicesSocket, PodNetworkArgs: []string{"pod-network"}, Log: log, Ready: ready,
		})
	})
	p.add("version", "Print the version", func(context.Context) error {
		_, err := fmt.Fprintln(stdout, "sealer-agent", release.Version())
		return err
	})
	p.add("identify", "Print, as JSON, which cluster this host belongs to", func(ctx context.Context) error {
		info, err := agent.Identify()
		info.Running = daemon.Running(ctx)
		return writeIdentity(stdout, info, err)
	})
	p.add("status", "Show how this host stands", bounded(func(ctx context.Context) error { return printStatus(ctx, stdout) }))
	p.add("pause", "Stop the agent from changing this host, also after a reboot", func(context.Context) error { return agent.SetPaused(true) })
	p.add("resume", "End this host's pause", func(context.Context) error { return agent.SetPaused(false) })
	p.add(plan.CredentialCommand, "", func(context.Context) error { return printCredential(stdout, plan.AdminConfig) })
	var clusterID string
	p.add("uninstall", "Remove everything that sealer installed on this host, its etcd data included", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(command.WithLog(ctx, log), uninstallDeadline)
		defer cancel()
		return agent.Uninstall(ctx, clusterID)
	}).Flags().StringVar(&clusterID, "cluster-id", "", "the ID that `identify` prints, as a confirmation")

	// These four may be run by a build of another format, so their arguments and their input stay as they are.
	p.add("pod-network", "", func(ctx context.Context) error { return nodeservices.RunPodNetwork(ctx, stdin, log) })
	p.add("join", "", bounded(func(ctx context.Context) error {
		var invitation api.Invitation
		if err := json.NewDecoder(stdin).Decode(&invitation); err != nil || len(invitation.Masters) == 0 {
			return errors.New("standard input holds no invitation")
		}
		return daemon.Join(ctx, invitation)
	}))
	var action string
	p.add("upgrade", "", bounded(func(ctx context.Context) error {
		var request api.UpgradeRequest
		if err := json.NewDecoder(stdin).Decode(&request); err != nil {
			return fmt.Errorf("read the request: %w", err)
		}
		return agent.Upgrade(ctx, api.UpgradeAction(action), request, daemon.Migrate)
	})).Flags().StringVar(&action, "action", "", "the part of the upgrade to carry out")
	var format int
	p.add("pipe", "", func(ctx context.Context) error {
		if err := requireFormat(format); err != nil {
			return err
		}
		return daemon.Pipe(ctx, stdin, stdout)
	}).Flags().IntVar(&format, "format", 0, "the format of the caller")
	p.addCalls(ctx)

	p.root.SetArgs(args)
	p.root.SetOut(stdout)
	p.root.SetErr(stderr)
	if err := p.root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, err)
		return p.exitCode
	}
	return 0
}

// writeIdentity passes on the failure to read it. Of damage it also tells the seed, in a form that needs no wording.
func writeIdentity(w io.Writer, info api.AgentInfo, failure error) error {
	if errors.Is(failure, record.ErrDamaged) {
		info = api.AgentInfo{Damaged: true}
	} else if failure != nil {
		return failure
	}
	return errors.Join(failure, json.NewEncoder(w).Encode(info))
}

func bounded(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, oneShotDeadline)
		defer cancel()
		return run(ctx)
	}
}
