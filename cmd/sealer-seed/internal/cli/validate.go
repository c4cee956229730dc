package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

type validation struct {
	Name     string          `json:"name"`
	Provider string          `json:"provider"`
	Image    string          `json:"image"`
	PodCIDR  string          `json:"podCIDR"`
	SvcCIDR  string          `json:"svcCIDR"`
	Masters  int             `json:"masters"`
	Nodes    int             `json:"nodes"`
	Hosts    []validatedHost `json:"hosts"`
	Warnings []string        `json:"warnings"`
}

type validatedHost struct {
	Address string      `json:"address"`
	Port    int         `json:"port"`
	User    string      `json:"user"`
	Roles   []plan.Role `json:"roles"`
}

func (a *app) validateCommand() *cobra.Command {
	var format outputFormat
	cmd := a.fileCommand(
		"validate",
		"Check a Clusterfile, with no network and no other file",
		func(ctx context.Context, path string) error {
			file, err := a.readClusterfile(ctx, path, installable)
			if err != nil {
				return err
			}
			if len(file.Objections) > 0 {
				return badinput.Wrap(&clusterfile.InvalidError{Problems: file.Objections})
			}
			if format == asJSON {
				return a.printJSON(summarize(file))
			}
			return a.printf("%s is valid: %d master(s) and %d node(s) on %s, from %s",
				file.Name, file.Masters.Count, file.Workers(), file.Provider, file.Image)
		},
	)
	format.addTo(cmd)
	return cmd
}

func summarize(file *clusterfile.File) validation {
	v := validation{
		Name: file.Name, Provider: string(file.Provider), Image: file.Image,
		PodCIDR: file.Network.PodRanges().String(), SvcCIDR: file.Network.SvcRanges().String(),
		Masters: file.Masters.Count, Nodes: file.Workers(), Hosts: []validatedHost{}, Warnings: []string{},
	}
	for _, h := range file.Hosts {
		v.Hosts = append(
			v.Hosts,
			validatedHost{Address: h.Address, Port: cmp.Or(h.SSH.Port, 22), User: cmp.Or(h.SSH.User, "root"), Roles: []plan.Role{h.Role}},
		)
	}
	for _, warning := range file.Warnings {
		v.Warnings = append(v.Warnings, warning.String())
	}
	return v
}
