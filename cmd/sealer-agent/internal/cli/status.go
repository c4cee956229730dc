package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/agent"
	"github.com/sealer-seed/sealer/cmd/sealer-agent/internal/daemon"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// printStatus asks only this host's agent, so it works without quorum.
func printStatus(ctx context.Context, w io.Writer) error {
	description, err := daemon.Describe(ctx)
	if err != nil {
		return fmt.Errorf("the agent does not answer; run this as root, and see `systemctl status sealer-agent`: %w", err)
	}
	return writeStatus(w, description)
}

func writeStatus(w io.Writer, description *api.DescribeResponse) error {
	if description.GetClusterId() == "" {
		return agent.ErrNotEnrolled
	}
	self, hostErr := api.Decode[plan.Host](description.GetHostJson())
	report, reportErr := api.Decode[plan.Report](description.GetReportJson())
	if err := errors.Join(hostErr, reportErr); err != nil {
		return err
	}
	state := "matches its plan"
	if !report.Converged {
		state = strings.TrimSpace(fmt.Sprintf("in phase %s %s", report.Phase, report.Step))
	}
	lines := []string{
		fmt.Sprintf("cluster: %s (%s)", description.GetClusterName(), description.GetClusterId()),
		fmt.Sprintf("host: %s, %s (%s)", self.NodeName, self.Role, description.GetAgentId()),
		fmt.Sprintf("state: %s; generation %d, last applied %d", state, report.Stamp.Generation, report.AppliedGeneration),
		fmt.Sprintf("paused: %t", report.Paused),
	}
	if problem := plan.HostStatusFrom(self, report).Error; problem != "" {
		lines = append(lines, problem)
	}
	for _, event := range report.Events {
		lines = append(lines, event.Time.Format(time.RFC3339)+" "+event.Text)
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
