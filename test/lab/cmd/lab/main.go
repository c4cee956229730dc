//go:build linux

// Command lab starts, enters and stops the lab in which end-to-end tests run.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sealer-seed/sealer/test/lab"
)

const usage = `usage:
  lab up              install what is missing and start the lab's Docker engine
  lab run -- CMD...   the same, then run CMD inside the lab, which has no route out
  lab up current      take the lab down, and start it on the current Docker in place of Debian's
  lab machines KIND   install qemu and make the disk for virtual machines: amd64, arm64 or workstation
  lab down            remove the lab's containers, virtual machines, engine and network namespace`

func main() {
	ctx, args := context.Background(), os.Args[1:]
	var err error
	switch {
	case len(args) == 1 && args[0] == "up":
		err = lab.Up(ctx, os.Stderr)
	case len(args) == 2 && args[0] == "up" && args[1] == "current":
		err = lab.UpOnCurrentDocker(ctx, os.Stderr)
	case len(args) == 1 && args[0] == "down":
		err = lab.Down(ctx)
	case len(args) == 2 && args[0] == "machines":
		err = lab.PrepareMachines(ctx, lab.MachineKind(args[1]), os.Stderr)
	case len(args) > 2 && args[0] == "run" && args[1] == "--":
		if err = lab.Up(ctx, os.Stderr); err == nil {
			err = lab.Enter(args[2:])
		}
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}
