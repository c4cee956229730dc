package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
)

// confirmer gives the way to ask a question, which yes answers beforehand.
func (a *app) confirmer(ctx context.Context, clusterName string, yes bool) func(what string) error {
	return func(what string) error {
		if yes {
			return nil
		}
		return a.confirm(ctx, what, clusterName)
	}
}

func (a *app) confirm(ctx context.Context, what, clusterName string) error {
	if file, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return badinput.Errorf("this would %s; with no terminal to ask on, that needs --yes", what)
	}
	fmt.Fprintf(a.stderr, "This will %s.\nType the cluster's name to go on: ", what)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case typed := <-answer:
		if typed == clusterName {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed, so nothing was changed")
}
