package cli

import (
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

func (a *app) tunnelCommand() *cobra.Command {
	var address string
	cmd := a.clusterCommand(
		"tunnel",
		"Reach the API through SSH alone, until interrupted",
		func(ctx context.Context, f *fleet.Fleet) error {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return badinput.Errorf("--listen takes an address and a port, as in 127.0.0.1:6443")
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			defer listener.Close()
			return actions.Tunnel(ctx, f, listener, func() {
				fmt.Fprintln(a.stdout, listener.Addr())
				a.note(
					fmt.Sprintf(
						"The API of %s is at that address until you press Ctrl-C.\n`sealer-seed kubeconfig --server %s` prints the way in.",
						f.File.Name,
						listener.Addr(),
					),
				)
			})
		},
	)
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:6443", "where to accept connections; port 0 picks a free one")
	return cmd
}
