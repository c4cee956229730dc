// Command labmirror serves the lab's materials while it runs a command, to which it appends the
// flags that point `sealer-seed build` at them:
//
//	labmirror -kubernetes v1.34.3 -- bin/sealer-seed build
//
// It exits with the command's status.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/test/lab/mirror"
)

func main() {
	kubernetes := flag.String("kubernetes", "v1.34.3", "the `version` of Kubernetes to serve")
	addons := flag.Bool("addons", false, "also serve the built-in addons' images")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: labmirror [-kubernetes VERSION] [-addons] -- COMMAND [ARGUMENT...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	err := run(*kubernetes, *addons, flag.Args())
	// The mirror's own failures wrap the statuses of other commands, and must be printed.
	var failed commandFailed
	if errors.As(err, &failed) {
		os.Exit(int(failed))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "labmirror:", err)
		os.Exit(1)
	}
}

// commandFailed is the status of a command that has already said what went wrong.
type commandFailed int

func (c commandFailed) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func run(kubernetes string, addons bool, argv []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintf(os.Stderr, "Gathering the lab's materials for Kubernetes %s; the first time takes several minutes.\n", kubernetes)
	start := mirror.Start
	if addons {
		start = mirror.StartWithAddons
	}
	m, err := start(ctx, kubernetes)
	if err != nil {
		return err
	}
	defer m.Close()

	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], m.BuildArgs()...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	err = cmd.Run()
	if status := cmd.ProcessState.ExitCode(); status > 0 {
		return commandFailed(status)
	}
	return err
}
