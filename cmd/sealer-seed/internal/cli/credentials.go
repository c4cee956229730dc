package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var who actions.Identity
	var server string
	cmd := a.clusterCommand(
		"kubeconfig",
		"Print a kubeconfig, the admin's or a limited one",
		func(ctx context.Context, f *fleet.Fleet) error {
			// An empty variable in a script must not give away the admin's.
			if who.User == "" && a.given("user", "group", "ttl") {
				return badinput.Errorf("a limited kubeconfig needs a name, with --user")
			}
			if who.TTL < time.Second || who.TTL > plan.LongestKubeconfig {
				return badinput.Errorf("--ttl must be from 1s to 8760h")
			}
			server = strings.TrimPrefix(server, "https://")
			if _, _, err := net.SplitHostPort(server); server != "" && (err != nil || strings.Contains(server, "/")) {
				return badinput.Errorf("--server takes a host and a port, as in 127.0.0.1:6443")
			}
			config, err := actions.Kubeconfig(ctx, f, who, server)
			if err == nil {
				err = a.printPrivate(config)
			}
			return err
		},
	)
	cmd.Flags().StringVar(&server, "server", "", "the host:port at which to reach the API, such as a tunnel's")
	cmd.Flags().StringVar(&who.User, "user", "", "a name for a new certificate, which may do only what RBAC grants it")
	cmd.Flags().
		StringArrayVar(&who.Groups, "group", nil, "a group of that user, other than the cluster's own, such as system:masters; may be repeated")
	cmd.Flags().DurationVar(&who.TTL, "ttl", 24*time.Hour, "how long that certificate lasts")
	return cmd
}

func (a *app) certsCommand() *cobra.Command {
	var format outputFormat
	var renew, kubeconfigs bool
	cmd := a.clusterCommand("certs", "List the hosts' certificates, and the kubeconfigs", func(ctx context.Context, f *fleet.Fleet) error {
		if kubeconfigs {
			return a.listKubeconfigs(ctx, f, format)
		}
		if renew {
			if err := actions.RenewCertificates(ctx, f); err != nil {
				return err
			}
		}
		certs, err := actions.Certificates(ctx, f)
		switch {
		case len(certs) == 0 && err != nil:
			return err
		case format == asJSON:
			return errors.Join(a.printJSON(certs), err)
		}
		w := a.table("HOST\tCERTIFICATE\tEXPIRES\tDAYS LEFT")
		for _, c := range certs {
			fmt.Fprintf(w, "%s\t%s\t%s\t%d\n", c.Host, c.Name, c.Expires.Format(time.RFC3339), time.Until(c.Expires)/(24*time.Hour))
		}
		return errors.Join(w.Flush(), a.appendKubeconfigs(ctx, f), err)
	})
	format.addTo(cmd)
	cmd.Flags().BoolVar(&renew, "renew", false, "first renew all but the CAs, host by host")
	cmd.Flags().BoolVar(&kubeconfigs, "kubeconfigs", false, "list only the kubeconfigs, which JSON otherwise leaves out")
	cmd.MarkFlagsMutuallyExclusive("renew", "kubeconfigs")
	return cmd
}
