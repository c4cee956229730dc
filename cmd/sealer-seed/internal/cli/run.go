package cli

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

type object = map[string]any

// runFlags are sealer's.
type runFlags struct {
	name, provider, user, key string
	port                      int
	masters, nodes            []string
	password, keyPassword     string
	env, args, commands, apps []string
}

// secrets gives those that are set, by the name of the field, which is also that of the file that keeps it.
func (f runFlags) secrets() map[string]string {
	secrets := map[string]string{"passwd": f.password, "pkPasswd": f.keyPassword}
	maps.DeleteFunc(secrets, func(_, secret string) bool { return secret == "" })
	return secrets
}

// clusterfile makes paths absolute, as the file is saved elsewhere.
func (f runFlags) clusterfile(image string) (_ []byte, err error) {
	ssh := object{"user": f.user, "pk": f.key}
	if f.port != 0 {
		ssh["port"] = f.port
	}
	if f.key != "" && !strings.HasPrefix(f.key, "~") {
		ssh["pk"], err = filepath.Abs(f.key)
	}
	if images.IsArchive(image) && err == nil {
		image, err = filepath.Abs(image)
	}
	if err != nil {
		return nil, err
	}
	for field := range f.secrets() {
		ssh[field] = object{"fromFile": field}
	}
	spec := object{"image": image, "provider": f.provider, "ssh": ssh, "env": f.env, "cmd_args": f.args, "cmd": f.commands, "appNames": f.apps}
	for pool, hosts := range map[string][]string{"masters": f.masters, "nodes": f.nodes} {
		spec[pool] = object{"ipList": hosts}
		if count, err := strconv.Atoi(strings.Join(hosts, ",")); err == nil {
			spec[pool] = object{"count": count}
			if f.provider == "" && count > 0 {
				return nil, errors.New("a number of hosts needs --provider CONTAINER or ALI_CLOUD; otherwise give their addresses")
			}
		}
	}
	return clusterfile.Write(f.name, spec)
}

// save puts the secrets beside the Clusterfile at a path. It keeps a file that was there, and differs, as Clusterfile.old.
func (a *app) save(path string, text []byte, secrets map[string]string) error {
	if old, missing := os.ReadFile(path); missing == nil && !bytes.Equal(old, text) {
		a.note("the earlier Clusterfile is now " + path + ".old")
		if err := userfiles.WritePrivate(path+".old", old); err != nil {
			return err
		}
	}
	for name, secret := range secrets {
		if err := userfiles.WritePrivate(filepath.Join(filepath.Dir(path), name), []byte(secret+"\n")); err != nil {
			return err
		}
	}
	a.note("saving " + path + "; give it to other commands with -f")
	return userfiles.WritePrivate(path, text)
}
func (a *app) runCommand() *cobra.Command {
	var f runFlags
	var w applyFlags
	cmd := a.command("run IMAGE", "Make a cluster from flags, and save their Clusterfile", func(ctx context.Context) error {
		text, err := f.clusterfile(a.argument())
		if err == nil {
			_, err = clusterfile.Parse("the Clusterfile of these flags", text)
		}
		if err != nil {
			return badinput.Wrap(err)
		}
		dir, err := home()
		if err != nil {
			return err
		}
		path := filepath.Join(dir, f.name, "Clusterfile")
		if err := a.save(path, text, f.secrets()); err != nil {
			return err
		}
		return a.withFleet(ctx, path, func(ctx context.Context, cluster *fleet.Fleet) error { return a.follow(ctx, cluster, w, actions.Apply) })
	})
	cmd.Args = cobra.ExactArgs(1)
	a.addApplyFlags(cmd, &w)
	flags := cmd.Flags()
	flags.BoolVar(&w.options.Prune, "prune", false, "on an existing cluster, remove the hosts, addons and protections that the flags lack")
	flags.StringSliceVarP(&f.masters, "masters", "m", nil, "addresses and ranges, or with a provider a number")
	flags.StringSliceVarP(&f.nodes, "nodes", "n", nil, "the same for workers")
	flags.StringVar(&f.name, "cluster-name", "my-cluster", "the cluster's name")
	flags.StringVar(&f.provider, "provider", "", "CONTAINER or ALI_CLOUD, to have the hosts made")
	flags.StringVarP(&f.user, "user", "u", "", "the SSH user (default root)")
	flags.StringVarP(&f.password, "passwd", "p", "", "the SSH password; others on this machine can see it, so prefer a key")
	flags.IntVar(&f.port, "port", 0, "the SSH port (default 22)")
	flags.StringVar(&f.key, "pk", "", "the SSH private key")
	flags.StringVar(&f.keyPassword, "pk-passwd", "", "the key's passphrase")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "NAME=VALUE for templates, scripts and commands; may be repeated")
	flags.StringArrayVar(&f.args, "cmd-args", nil, "NAME=VALUE for commands alone; may be repeated")
	flags.StringArrayVar(&f.commands, "cmds", nil, "a command in place of the image's own; may be repeated")
	flags.StringSliceVar(&f.apps, "apps", nil, "the image's apps to launch")
	cobra.CheckErr(cmd.MarkFlagRequired("masters"))
	return cmd
}
