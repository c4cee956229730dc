package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// fileCommand is a command that reads the Clusterfile that -f names.
func (a *app) fileCommand(use, short string, run func(ctx context.Context, file *clusterfile.File, dir string) error) *cobra.Command {
	var path string
	cmd := a.command(use, short, func(ctx context.Context) error {
		file, err := readClusterfile(path)
		if err != nil {
			return seeding.InputError{Err: err}
		}
		for _, warning := range file.Warnings {
			fmt.Fprintln(a.stderr, "warning:", warning)
		}
		return run(ctx, file, filepath.Dir(path))
	})
	cmd.Flags().StringVarP(&path, "file", "f", "Clusterfile", "the Clusterfile")
	return cmd
}

// sessionCommand is a command that works on the Clusterfile's cluster.
func (a *app) sessionCommand(use, short string, run func(context.Context, *seeding.Session) error) *cobra.Command {
	return a.fileCommand(use, short, func(ctx context.Context, file *clusterfile.File, dir string) error {
		home, err := home()
		if err != nil {
			return err
		}
		session, err := seeding.Open(seeding.Config{File: file, Dir: dir, Home: home, Progress: progress.New(a.stderr)})
		if err != nil {
			return err
		}
		defer session.Close()
		return run(ctx, session)
	})
}

func readClusterfile(path string) (*clusterfile.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name the Clusterfile with -f", err)
	}
	defer file.Close()
	// One byte past the limit is enough for Parse to refuse it.
	data, err := io.ReadAll(io.LimitReader(file, clusterfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return clusterfile.Parse(path, data)
}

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
	var strict bool
	cmd := a.fileCommand("validate", "Check a Clusterfile, with no network and no other file", func(_ context.Context, file *clusterfile.File, _ string) error {
		if strict && len(file.Warnings) > 0 {
			return badInput("--strict allows no warning, and there are %d", len(file.Warnings))
		}
		if format.json {
			return a.printJSON(summarize(file))
		}
		_, err := fmt.Fprintf(a.stdout, "%s is valid: %d master(s) and %d node(s) on %s, from %s\n", file.Name, file.Masters.Count, file.Nodes.Count, file.Provider, file.Image)
		return err
	})
	format.addTo(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "treat warnings as mistakes")
	return cmd
}

func summarize(file *clusterfile.File) validation {
	v := validation{
		Name: file.Name, Provider: string(file.Provider), Image: file.Image,
		PodCIDR: file.Network.PodCIDR.String(), SvcCIDR: file.Network.SvcCIDR.String(),
		Masters: file.Masters.Count, Nodes: file.Nodes.Count, Hosts: []validatedHost{}, Warnings: []string{},
	}
	for _, h := range file.Hosts {
		v.Hosts = append(v.Hosts, validatedHost{Address: h.Address, Port: cmp.Or(h.SSH.Port, 22), User: cmp.Or(h.SSH.User, "root"), Roles: []plan.Role{h.Role}})
	}
	for _, warning := range file.Warnings {
		v.Warnings = append(v.Warnings, warning.String())
	}
	return v
}
