// Command sealer-agent runs on every host of a cluster. sealer-seed places it there.
package main

import (
	"os"

	"github.com/sealer-seed/sealer/cmd/sealer-agent/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
