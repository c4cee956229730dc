package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/steps"
	"github.com/sealer-seed/sealer/agent/internal/upgrade"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// installation lists as state all that a migration may change. It leaves out what must not go
// back in time: the pods' address leases, the pause, the history and the backups.
var installation = upgrade.Host{
	Binary:       plan.AgentBinary,
	NewBinary:    host.RunningBinary,
	StagedPrefix: plan.StagedAgentPrefix,
	Services:     upgrade.Systemd{},
	Dir:          plan.AgentDir,
	State: []string{
		"identity.json",
		"membership.json",
		"plan.json",
		"journal.json",
		"firewall.json",
		"clean-scripts.json",
		"node/services.json",
		"raft",
		"checkpoint.json",
	},
}

// Upgrade carries out one action of replacing this host's agent with the running binary.
func Upgrade(ctx context.Context, action api.UpgradeAction, request api.UpgradeRequest, migrate func() error) error {
	h := installation
	h.Migrate = migrate
	return exclusively(ctx, func() error { return h.Do(ctx, action, request) })
}

// UpgradeHold gives a function that reports whether this agent may still be rolled back, and so
// must change nothing. It fails if the state is not the agent's to run on.
func UpgradeHold() (held func() bool, _ error) {
	pending, err := installation.Pending()
	if pending != nil && !pending.Started {
		err = errors.New("an upgrade of this agent was cut short; run `sealer-seed apply --upgrade-agents` again")
	}
	return func() bool { return pending != nil && host.Local.Exists(installation.RecordPath()) }, err
}

var unfinishedUpgrade = plan.Failure{
	Step:    "upgrade-agents",
	Message: "the upgrade of its agent is not finished, so the agent changes nothing",
	Remedy:  "run `sealer-seed apply --upgrade-agents` again",
}

// VerifyState says why this build could not run on the files in an agent's directory.
func VerifyState(dir string) error {
	in := func(path string) string {
		name, _ := filepath.Rel(plan.AgentDir, path) // both are absolute
		return filepath.Join(dir, name)
	}
	identity, _, identityErr := record.Load[Identity](in(identityPath))
	m, _, membershipErr := record.Load[membership](in(membershipPath))
	stored, _, planErr := record.Load[plan.Plan](in(planPath))
	_, journalErr := journal.Open(in(journalPath))
	_, _, scriptsErr := record.Load[plan.ScriptsInput](in(plan.CleanScripts))
	_, servicesErr := nodeservices.Load(in(plan.NodeServices))
	if err := errors.Join(identityErr, membershipErr, planErr, journalErr, scriptsErr, servicesErr, firewall.Verify(dir)); err != nil {
		return err
	}
	for _, step := range stored.Steps {
		if !new(steps.Executor).Knows(step.Kind) {
			return fmt.Errorf("%s has the step %q, which this agent does not know", in(planPath), step.Kind)
		}
	}
	peers, err := m.mesh(identity)
	if err != nil {
		return fmt.Errorf("read %s: %w", in(membershipPath), err)
	}
	peers.Close()
	return nil
}
