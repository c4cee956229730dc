package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/parallel"
)

func (a *app) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
}

// confirm has the operator agree to an act, unless --yes has.
func (a *app) confirm(ctx context.Context, what, clusterName string) error {
	if a.yes {
		return nil
	}
	if file, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		if a.stdinRead {
			return badinput.Errorf("this would %s; with the Clusterfile on standard input, that needs --yes", what)
		}
		return badinput.Errorf("this would %s; with no terminal to ask on, that needs --yes", what)
	}
	fmt.Fprintf(a.stderr, "This will %s.\nType the cluster's name to go on: ", what)
	// An interrupt gives no answer, and an input that ends gives what was typed before.
	answer, _ := parallel.Race(ctx, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') })
	if strings.TrimSpace(answer) != clusterName {
		return errors.New("not confirmed, so nothing was changed")
	}
	return nil
}
