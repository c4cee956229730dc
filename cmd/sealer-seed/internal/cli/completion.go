package cli

import (
	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/baremetal"
)

func completeFlag(cmd *cobra.Command, name string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// completeHost offers the hosts that the Clusterfile lists. It asks no provider, since a key press must not wait.
func completeHost(cmd *cobra.Command, args []string, _ string) (hosts []string, _ cobra.ShellCompDirective) {
	path := cmd.Flag("file").Value.String()
	data, _ := readBounded(path) // what cannot be read does not parse
	if file, err := clusterfile.Parse(path, data); err == nil && len(args) == 0 {
		machines, _ := baremetal.New().Find(cmd.Context(), file) // it only names the file's hosts
		for _, m := range machines {
			hosts = append(hosts, cobra.CompletionWithDesc(m.Name, string(m.Role)))
		}
	}
	return hosts, cobra.ShellCompDirectiveNoFileComp
}
