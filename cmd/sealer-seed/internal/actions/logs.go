package actions

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
)

// LoggedUnits are the services whose logs can be asked for. The first is the agent's.
var LoggedUnits = []string{"sealer-agent", "sealer-node", "kubelet", "containerd"}

// LogQuery selects lines of a host's journal, or of a static pod's log.
type LogQuery struct {
	// Unit is one of LoggedUnits or LoggedPods.
	Unit string
	// Step, where set, keeps only what one of the agent's steps or tasks said.
	Step   string
	Lines  int
	Follow bool
}

func (q LogQuery) command() []string {
	if slices.Contains(LoggedPods, q.Unit) {
		return []string{"sh", "-c", podLogScript, "sh", q.Unit, strconv.Itoa(q.Lines), strconv.FormatBool(q.Follow)}
	}
	argv := []string{
		"journalctl",
		"--no-pager",
		"--quiet",
		"--all",
		"--utc",
		"--no-hostname",
		"--output=short-iso",
		"--unit=" + q.Unit,
		"--lines=" + strconv.Itoa(q.Lines),
	}
	if q.Follow {
		argv = append(argv, "--follow")
	}
	if q.Step != "" {
		argv = append(argv, "SEALER_STEP="+q.Step)
	}
	return argv
}

// Logs passes on each line as the host sent it. It needs neither quorum nor a running agent.
func Logs(ctx context.Context, f *fleet.Fleet, name string, q LogQuery, show func(line string) error) error {
	h, err := findNamed(ctx, f, name)
	if err != nil {
		return err
	}
	journal, err := h.Pipe(ctx, q.command()...)
	if err != nil {
		return err
	}
	defer journal.Close()
	defer context.AfterFunc(ctx, func() { _ = journal.Close() })()
	for lines := bufio.NewReader(journal); ; {
		line, err := lines.ReadString('\n')
		switch {
		case errors.Is(err, io.EOF), q.Follow && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		}
		if err := show(line); err != nil {
			return err
		}
	}
}
