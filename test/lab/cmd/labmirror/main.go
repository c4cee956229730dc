// Command labmirror serves the lab's materials while it runs a command, to which it appends the
// flags that point `sealer-seed build` at them:
//
//	labmirror -kubernetes v1.37.2 -- bin/sealer-seed build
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
	"strings"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/test/lab/materials"
	"github.com/sealer-seed/sealer/test/lab/mirror"
)

func main() {
	kubernetes := flag.String("kubernetes", materials.Kubernetes, "the `version` of Kubernetes to serve")
	arches := flag.String("arch", "amd64", "the `architectures` to serve, with commas between them")
	addons := flag.Bool("addons", false, "also serve the built-in addons' images")
	conformance := flag.Bool("conformance", false, "also build upstream's end-to-end tests, and serve their images")
	s3 := flag.Bool("s3", false, "also fetch the S3 server that a test runs")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: labmirror [-kubernetes VERSION] [-arch LIST] [-addons] [-conformance] [-s3] -- COMMAND [ARGUMENT...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	var err error
	if *s3 {
		_, err = materials.S3Server(context.Background())
	}
	if err == nil {
		err = run(*kubernetes, strings.Split(*arches, ","), *addons, *conformance, flag.Args())
	}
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

func run(kubernetes string, arches []string, addons, conformance bool, argv []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var sets []*materials.Set
	for _, arch := range arches {
		set, err := materials.GatherFor(ctx, kubernetes, arch)
		if err == nil && addons {
			err = set.GatherAddons(ctx)
		}
		if err == nil && conformance {
			_, err = set.GatherConformance(ctx)
		}
		if err != nil {
			return err
		}
		sets = append(sets, set)
	}
	// Tests run it inside the lab, where it cannot be fetched.
	if _, err := materials.Registry(ctx); err != nil {
		return err
	}
	m, err := mirror.Serve(ctx, sets...)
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
