package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/seeding"
	"github.com/sealer-seed/sealer/internal/pause"
	"github.com/sealer-seed/sealer/plan"
)

const watchInterval = 2 * time.Second

// work is a command that commits a spec and follows the cluster.
type work struct {
	options seeding.ApplyOptions
	timeout time.Duration
	yes     bool
}

func (w *work) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.options.Detach, "detach", false, "return once the hosts can finish without this machine")
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "how long to wait; the agents go on afterwards")
	cmd.Flags().StringArrayVar(&w.options.Replace, "replace", nil, "a host that was re-imaged, whose old agent is retired; may be repeated")
	cmd.Flags().BoolVarP(&w.yes, "yes", "y", false, "do not ask")
}

func (a *app) follow(ctx context.Context, s *seeding.Session, w work, run func(context.Context, seeding.ApplyOptions) (seeding.Outcome, error)) error {
	if w.timeout <= 0 {
		return badInput("--timeout must be positive, as in 45m")
	}
	w.options.Confirm = func(what string) error {
		if w.yes {
			return nil
		}
		return a.confirm(ctx, what, s.File.Name)
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("--timeout %s has passed", w.timeout))
	defer cancel()
	outcome, err := run(ctx, w.options)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("stopped waiting: %w%s\nagents that have their plan and the image go on by themselves; apply again to resume", context.Cause(ctx), unfinished(outcome.Status))
	}
	if err != nil {
		return err
	}
	for _, warning := range outcome.Status.Warnings {
		a.note("warning: " + warning)
	}
	_, err = fmt.Fprintf(a.stdout, "%s %s (%s)\n", s.File.Name, conclusion(w.options, outcome), time.Since(began).Round(100*time.Millisecond))
	return err
}

const upgradeAgentsUsage = "make this seed's agent the cluster's, host by host"

func (a *app) applyCommand() *cobra.Command {
	var w work
	var until string
	cmd := a.sessionCommand("apply", "Make the cluster match the Clusterfile", func(ctx context.Context, s *seeding.Session) error {
		if w.options.StageOnly = until == string(plan.PhaseFetch); until != "" && !w.options.StageOnly {
			return badInput("--until takes only fetch")
		}
		return a.follow(ctx, s, w, s.Apply)
	})
	w.addFlags(cmd)
	cmd.Flags().StringVar(&until, "until", "", "with fetch: stage the image on the hosts, and install nothing")
	cmd.Flags().BoolVar(&w.options.Prune, "prune", false, "remove the hosts that the file lacks, and let masters become workers")
	cmd.Flags().BoolVar(&w.options.UpgradeAgents, "upgrade-agents", false, upgradeAgentsUsage)
	return cmd
}

func conclusion(options seeding.ApplyOptions, outcome seeding.Outcome) string {
	switch {
	case options.Detach:
		return "no longer needs this machine; `sealer-seed status --watch` follows it"
	case options.StageOnly:
		return "has its image on every host; apply without --until installs it"
	case !outcome.Status.Ready:
		return "is installed; its Nodes turn Ready once you add a pod network"
	case !outcome.Changed:
		return "is ready, and its spec is unchanged"
	}
	return fmt.Sprintf("is ready, with %d host(s); `sealer-seed kubeconfig` prints the way in", len(outcome.Status.Hosts))
}

func unfinished(status plan.Status) string {
	var text strings.Builder
	for _, h := range status.Hosts {
		if !h.Done {
			fmt.Fprintf(&text, "\n  %s: %s %s", h.Address, h.Phase, cmp.Or(h.Error, h.Activity))
		}
	}
	if status.Waiting != "" {
		text.WriteString("\n  the cluster waits for " + status.Waiting)
	}
	return text.String()
}

func (a *app) planCommand() *cobra.Command {
	var options seeding.ApplyOptions
	cmd := a.sessionCommand("plan", "Show what apply would change and restart", func(ctx context.Context, s *seeding.Session) error {
		lines, err := s.Plan(ctx, options)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, cmp.Or(strings.Join(lines, "\n"), "No changes."))
		}
		return err
	})
	cmd.Flags().BoolVar(&options.UpgradeAgents, "upgrade-agents", false, upgradeAgentsUsage)
	return cmd
}

func (a *app) getCommand() *cobra.Command {
	return a.sessionCommand("get", "Print the committed spec as a Clusterfile", func(ctx context.Context, s *seeding.Session) error {
		text, err := s.Get(ctx)
		if err == nil {
			_, err = a.stdout.Write(text)
		}
		return err
	})
}

func (a *app) statusCommand() *cobra.Command {
	var format outputFormat
	var watch bool
	cmd := a.sessionCommand("status", "Show the cluster and its hosts", func(ctx context.Context, s *seeding.Session) error {
		var shown plan.Status
		for {
			status, err := s.Status(ctx)
			switch {
			case watch && ctx.Err() != nil:
				return nil //nolint:nilerr // an interrupt is how a watch ends
			case err != nil:
				return err
			case reflect.DeepEqual(status, shown):
			case format.json && watch:
				err = json.NewEncoder(a.stdout).Encode(status)
			case format.json:
				err = a.printJSON(status)
			default:
				progress.WriteStatus(a.stdout, s.File.Name, status)
			}
			if shown = status; err != nil || !watch {
				return err
			}
			pause.For(ctx, watchInterval)
		}
	})
	format.addTo(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print again at each change, until interrupted; with -o json, one line each")
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	var yes bool
	cmd := a.sessionCommand("delete", "Remove the cluster, and the hosts if a provider made them", func(ctx context.Context, s *seeding.Session) error {
		found := false
		err := s.Delete(ctx, func(what string) error {
			if found = true; yes {
				return nil
			}
			return a.confirm(ctx, "delete "+what, s.File.Name)
		})
		if err != nil {
			return err
		}
		result := "is deleted"
		if !found {
			result = "does not exist"
		}
		_, err = fmt.Fprintln(a.stdout, s.File.Name, result)
		return err
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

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
