package command

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// loggedBytes keeps a talkative script from crowding all else out of the journal.
const loggedBytes = 64 << 10

type logKey struct{}

// WithLog has kubeadm and scripts that run under the context log their output.
func WithLog(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, logKey{}, log)
}

func logOutput(ctx context.Context, program, output string) {
	log, ok := ctx.Value(logKey{}).(*slog.Logger)
	if !ok {
		return
	}
	for line := range strings.Lines(plain(output)) {
		line = strings.TrimRight(line, " \r\n")
		if line != "" {
			log.Info(program + ": " + line)
		}
	}
}

// withoutValues puts variables' names in place of their values, any of which may be a secret.
func withoutValues(output string, env map[string]string) string {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(env[b])-len(env[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(env), longestFirst) {
		if len(env[name]) >= plan.ShortestSecret {
			pairs = append(pairs, env[name], "${"+name+"}")
		}
	}
	return strings.NewReplacer(pairs...).Replace(output)
}
