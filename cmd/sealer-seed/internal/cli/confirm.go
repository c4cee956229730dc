package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

func (a *app) confirm(ctx context.Context, what, clusterName string) error {
	if file, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return badInput("this would %s; with no terminal to ask on, that needs --yes", what)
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
