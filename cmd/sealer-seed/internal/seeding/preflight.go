package seeding

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/pki"
)

// gzip's checksum fails an upload that was cut short.
const stageScript = `umask 077 && gzip -dc >"$1" && chmod 700 "$1"`

// preflight surveys the hosts, and fails with all that it finds on all of them.
func (s *Session) preflight(ctx context.Context, spec plan.Spec, targets []*target) error {
	if len(targets) == 0 {
		return nil
	}
	s.notef("checking %d host(s)", len(targets))
	err := each(targets, func(t *target) error {
		agent := plan.AgentBinary
		if !enrolled(t) {
			if err := s.stage(ctx, t, spec); err != nil {
				return err
			}
			agent = t.staged
		}
		return t.runSurvey(ctx, agent, spec)
	})
	if err != nil {
		return err
	}
	table, failed := findings(targets)
	if failed {
		return fmt.Errorf("preflight failed, and no host was changed:\n%s", table)
	}
	if table != "" {
		s.Progress.Note(table)
	}
	return nil
}

func (t *target) runSurvey(ctx context.Context, agent string, spec plan.Spec) error {
	host, err := t.connect(ctx)
	if err != nil {
		return err
	}
	output, err := t.run(ctx, bytes.NewReader(api.Encode(api.SurveyRequest{
		Role: t.Role, Network: spec.Network, DataRoot: spec.DataRoot, ImageBytes: spec.Image.Size,
		InternalAddress: t.InternalAddress, DialledAddress: host.RemoteIP(), NodeName: t.NodeName,
	})), agent, "survey")
	if err != nil {
		return err
	}
	survey, err := api.Decode[api.Survey](output)
	if have := spec.Image.Architectures; len(have) > 0 && !slices.Contains(have, t.arch) {
		survey.Findings = append(survey.Findings, api.Finding{
			Check: "architecture", Problem: fmt.Sprintf("the host is %s, and the image has only %s", t.arch, strings.Join(have, ", ")),
			Remedy: "build the image with --arch amd64,arm64",
		})
	}
	t.survey = &survey
	return t.failed("read the survey", err)
}

// findings lays out all hosts' findings as one table, with each said once.
func findings(targets []*target) (table string, failed bool) {
	var distinct []api.Finding
	hosts := map[api.Finding][]string{}
	for _, t := range targets {
		for _, f := range t.survey.Findings {
			if hosts[f] = append(hosts[f], t.Name); len(hosts[f]) == 1 {
				distinct = append(distinct, f)
			}
		}
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range distinct {
		level := "warning"
		if !f.Warning {
			level, failed = "error", true
		}
		fmt.Fprintf(w, "%s\t%s\t%s: %s\n\t\tnext: %s\n", level, f.Check, strings.Join(hosts[f], ", "), f.Problem, f.Remedy)
	}
	_ = w.Flush() // a Builder does not fail
	return strings.TrimSuffix(text.String(), "\n"), failed
}

// stage uploads the agent beside its final place, under a name of this run's own.
func (s *Session) stage(ctx context.Context, t *target, spec plan.Spec) error {
	binary, err := s.pinnedAgent(ctx, t.arch, spec.Agents[t.arch])
	if err != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	defer binary.Close()
	t.staged = plan.StagedAgentPrefix + pki.NewID()
	_, err = t.run(ctx, binary, "sh", "-c", stageScript, "sh", t.staged)
	return err
}

// pinnedAgent gives the gzip of the agent that the spec pins: this seed's, or else a member's.
func (s *Session) pinnedAgent(ctx context.Context, arch, digest string) (io.ReadCloser, error) {
	if agents.Digests()[arch] == digest {
		return agents.Open(arch)
	}
	for _, member := range where(s.masters(), func(t *target) bool { return enrolled(t) && t.arch == arch }) {
		binary, err := member.run(ctx, nil, "gzip", "-1c", plan.AgentBinary)
		if err == nil && agents.Digest(bytes.NewReader(binary)) == digest {
			return io.NopCloser(bytes.NewReader(binary)), nil
		}
	}
	return nil, errors.New("the cluster runs another agent than this seed carries, and no master has it for " + arch + "; use the seed that founded the cluster")
}

// unstage removes the uploaded agents, even when the run was cancelled.
func (s *Session) unstage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := each(where(s.targets, func(t *target) bool { return t.staged != "" }), func(t *target) error {
		_, err := t.run(ctx, nil, "rm", "-f", t.staged)
		t.staged = ""
		return err
	})
	if err != nil {
		s.notef("warning: an uploaded agent may be left in %s: %v", plan.BinDir, err)
	}
}
