package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/actions"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
)

// kubernetesLogs are the flags with which logs asks the API, and needs no host.
type kubernetesLogs struct{ events, failingPods bool }

// addTo follows the command's other flags.
func (k *kubernetesLogs) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&k.events, "events", false, "show Kubernetes' events, of the cluster or of the host")
	cmd.Flags().BoolVar(&k.failingPods, "failing-pods", false, "show the pods that are not ready, with the cause and their logs")
	for _, other := range []string{"unit", "step", "follow"} {
		cmd.MarkFlagsMutuallyExclusive("events", "failing-pods", other)
	}
}

func (a *app) showKubernetesLogs(ctx context.Context, f *fleet.Fleet, k kubernetesLogs, lines int) error {
	read, nothing := actions.KubernetesEvents, "Kubernetes has no such events"
	if k.failingPods {
		read, nothing = actions.FailingPods, "no pod fails"
	}
	text, err := read(ctx, f, a.argument(), lines)
	if err != nil {
		return err
	}
	if text == "" {
		a.note(nothing)
	}
	_, err = io.WriteString(a.stdout, progress.Printable(text))
	return err
}
