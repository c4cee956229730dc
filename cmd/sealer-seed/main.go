// Command sealer-seed turns a Clusterfile into a Kubernetes cluster that then looks after itself.
package main

import (
	"os"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
