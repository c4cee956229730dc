package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/packaging/image/source"
)

const maxPasswordSize = 64 << 10

func (a *app) loginCommand() *cobra.Command {
	var flags accessFlags
	var user, password string
	var fromStdin bool
	cmd := a.command("login REGISTRY", "Check a registry's login, and keep it where Docker does", func(ctx context.Context) error {
		registry, err := source.ParseRegistry(a.argument())
		if err != nil {
			return badinput.Wrap(err)
		}
		access, err := flags.resolve(registry)
		if err != nil {
			return err
		}
		if password != "" {
			a.note("warning: others on this machine can see -p in the process list; --password-stdin avoids that")
		} else if password, err = a.readPassword(ctx, fromStdin); err != nil {
			return err
		}
		if user == "" || password == "" || strings.Contains(user, ":") {
			return badinput.Errorf("a login needs a user name without a colon, and a password")
		}
		if err = source.Login(ctx, registry, user, password, access); err != nil {
			return err
		}
		return a.printf("logged in to %s", registry)
	})
	cmd.Args = cobra.ExactArgs(1)
	flags.addTo(cmd)
	cmd.Flags().StringVarP(&user, "username", "u", "", "the user name")
	cmd.Flags().StringVarP(&password, "passwd", "p", "", "the password; without it or --password-stdin, it is asked for")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password from standard input")
	cmd.MarkFlagsMutuallyExclusive("passwd", "password-stdin")
	cobra.CheckErr(cmd.MarkFlagRequired("username"))
	return cmd
}

func (a *app) readPassword(ctx context.Context, fromStdin bool) (string, error) {
	if fromStdin {
		text, err := userfiles.Text(a.stdin, maxPasswordSize)
		if errors.Is(err, userfiles.ErrTooLarge) {
			return "", badinput.Errorf("the password is over the limit of %d KiB", maxPasswordSize>>10)
		}
		return strings.TrimRight(string(text), "\r\n"), err
	}
	terminal, ok := a.stdin.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		return "", badinput.Errorf("with no terminal to ask on, give the password with --password-stdin")
	}
	fd := int(terminal.Fd())
	echoing, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.stderr, "Password: ")
	defer fmt.Fprintln(a.stderr)
	password, _ := parallel.Race(ctx, func() ([]byte, error) { return term.ReadPassword(fd) }) // an empty password is refused
	if ctx.Err() != nil {
		return "", cmp.Or(term.Restore(fd, echoing), context.Cause(ctx))
	}
	return string(password), nil
}
