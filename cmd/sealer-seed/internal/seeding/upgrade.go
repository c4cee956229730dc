package seeding

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/upgrade"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// comeUpTimeout outlasts several elections, and the replay of a long log.
const comeUpTimeout = 2 * time.Minute

// agentUpgrade is the members that can be reached, before their agents are replaced with this seed's.
type agentUpgrade struct {
	memberList       pki.MemberList
	masters, workers []*target
}

func (u agentUpgrade) outdated() []*target {
	return where(slices.Concat(u.masters, u.workers), func(t *target) bool { return t.upgradeHost().Outdated() })
}

// upgradeAgents makes this seed's agent the cluster's, and reports whether any host had another. It calls no old agent's RPC.
// A member that is out of reach is left as it is, and the rest of apply names it.
func (s *Session) upgradeAgents(ctx context.Context) (changed bool, _ error) {
	u, err := s.prepareUpgrade(ctx)
	outdated := u.outdated()
	if err != nil || len(outdated) == 0 {
		return false, err
	}
	defer s.unstage(ctx)
	lacking := where(outdated, func(t *target) bool { return t.agentDigest != agents.Digests()[t.arch] })
	s.notef("agents: staging %s on %d host(s)", release.Version(), len(lacking))
	unstaged := s.stageAgents(ctx, plan.Spec{Network: s.File.Network, Agents: agents.Digests()}, lacking)
	if err := each(u.masters, func(t *target) error { return unstaged[t] }); err != nil {
		return false, fmt.Errorf("%w\nno agent was replaced; run %s again once the cause is gone", err, upgradeCommand)
	}

	var recordErr error
	if slices.ContainsFunc(upgradeHosts(u.masters), upgrade.Host.Outdated) {
		s.notef("agents: replacing the masters'")
		err := upgrade.Replace(ctx, upgradeHosts(u.masters), func(ctx context.Context) error {
			s.notef("agents: waiting for the masters to elect a leader")
			return awaitMasters(ctx, u.masters)
		})
		if err != nil {
			return false, fmt.Errorf(
				"the masters' agents were not upgraded: %w\nKubernetes keeps serving; run %s again once the cause is gone",
				err,
				upgradeCommand,
			)
		}
		recordErr = s.recordAgents(ctx)
	}
	workers := where(u.workers, func(t *target) bool { return slices.Contains(outdated, t) })
	if len(workers) > 0 {
		s.notef("agents: replacing %d worker(s)'", len(workers))
	}
	err = each(workers, func(t *target) error {
		if err := unstaged[t]; err != nil {
			return err
		}
		// systemd has seen the agent load its state and listen, which is all that a worker can show alone.
		return upgrade.Replace(ctx, []upgrade.Host{t.upgradeHost()}, func(context.Context) error { return nil })
	})
	if err = errors.Join(recordErr, err); err != nil {
		return true, fmt.Errorf("%w\nthe other hosts have the new agent; run %s again once the cause is gone", err, upgradeCommand)
	}
	if len(u.masters) > 0 {
		s.awaitReports(ctx, outdated)
	}
	return true, nil
}

// prepareUpgrade changes nothing, and refuses an upgrade that could not be carried through.
func (s *Session) prepareUpgrade(ctx context.Context) (u agentUpgrade, err error) {
	if u.memberList, err = s.identify(ctx, s.targets); err != nil {
		return u, err
	}
	members := where(s.targets, func(t *target) bool { return reachable(t) && enrolled(t) })
	if err := each(members, func(t *target) error { return t.readAgentDigest(ctx) }); err != nil {
		return u, err
	}
	for _, t := range members {
		// Until the first spec is committed, the masters may have no raft group to come up in.
		if m, _ := u.memberList.Member(t.info.AgentID); m.Role == plan.Master && u.memberList.Generation > 0 {
			u.masters = append(u.masters, t)
		} else {
			u.workers = append(u.workers, t)
		}
	}
	if len(u.outdated()) == 0 {
		return u, nil
	}
	if err := errors.Join(each(members, (*target).refuseUpgrade), s.refuseUnlisted(u.memberList)); err != nil {
		return u, InputError{err}
	}
	return u, s.requireMasters(u)
}

func (t *target) readAgentDigest(ctx context.Context) error {
	output, err := t.run(ctx, nil, "sha256sum", plan.AgentBinary)
	sum, _, _ := strings.Cut(string(output), " ")
	t.agentDigest = "sha256:" + sum
	return err
}

func (t *target) refuseUpgrade() error {
	if agents.Digests()[t.arch] == "" {
		return fmt.Errorf("%s: this seed has no agent for linux/%s to upgrade to; build it with `make install`", t.Name, t.arch)
	}
	if olderRelease(release.Version(), t.info.Version) {
		return fmt.Errorf(
			"%s has the agent of %s, and agents are never downgraded; use that sealer-seed or a later one, not %s",
			t.Name,
			t.info.Version,
			release.Version(),
		)
	}
	return nil
}

// olderRelease is false of builds that no tag names, as they have no order.
func olderRelease(ours, theirs string) bool {
	a, errA := version.ParseGeneric(ours)
	b, errB := version.ParseGeneric(theirs)
	return errA == nil && errB == nil && a.LessThan(b)
}

// refuseUnlisted finds members that the seed has no login for. A provider that makes hosts lists all that exist.
func (s *Session) refuseUnlisted(memberList pki.MemberList) error {
	var unlisted []string
	for _, m := range memberList.Members {
		if !slices.ContainsFunc(s.targets, func(t *target) bool { return t.info.AgentID == m.ID }) {
			unlisted = append(unlisted, fmt.Sprintf("%s (%s)", m.NodeName, m.IP))
		}
	}
	// A host that is off, or was re-imaged, may be any of them.
	if s.makesHosts() || len(unlisted) <= len(where(s.targets, func(t *target) bool { return !enrolled(t) })) {
		return nil
	}
	return fmt.Errorf(
		"the Clusterfile lacks members among %s, whose agents would be left behind, and nothing was changed; list them for the upgrade, and remove them afterwards",
		strings.Join(unlisted, ", "),
	)
}

// requireMasters lets a minority be away only where it cannot commit beside the others, or the upgrade has already begun.
func (s *Session) requireMasters(u agentUpgrade) error {
	all, hosts := len(u.memberList.Masters()), upgradeHosts(u.masters)
	sameFormat := slices.ContainsFunc(u.masters, func(t *target) bool { return t.info.Format == release.Format })
	var problem string
	switch {
	case u.memberList.Generation == 0 || len(u.masters) == all:
		return nil
	case len(u.masters) < plan.Majority(all):
		problem = "an upgrade needs a majority; bring them back, or `recover` with the seed of the cluster's release"
	case sameFormat && !upgrade.Begun(hosts):
		problem = "the others could go on with the new agents, and so make a rollback unsafe; bring them back, or remove them with `sealer-seed apply --prune`"
	default:
		return nil
	}
	return errors.Join(
		unreachableError(s.masters()),
		fmt.Errorf("no agent was replaced: only %d of %d masters answer, and %s", len(u.masters), all, problem),
	)
}

func (t *target) upgradeHost() upgrade.Host {
	return upgrade.Host{
		ID: t.info.AgentID, Installed: t.agentDigest, Wanted: agents.Digests()[t.arch], Pending: t.info.Upgrade,
		Do: func(ctx context.Context, action api.UpgradeAction, group map[string]string) error {
			request := api.Encode(api.UpgradeRequest{Group: group, Info: t.info})
			_, err := t.run(ctx, bytes.NewReader(request), t.agentPath(), "upgrade", "--action", string(action))
			return err
		},
	}
}

func upgradeHosts(targets []*target) (hosts []upgrade.Host) {
	for _, t := range targets {
		hosts = append(hosts, t.upgradeHost())
	}
	return hosts
}

// awaitMasters returns once each master reaches a leader that has applied the whole log, and has reported to it.
func awaitMasters(ctx context.Context, masters []*target) error {
	return each(masters, func(t *target) (last error) {
		err := wait.PollUntilContextTimeout(ctx, pollInterval, comeUpTimeout, true, func(polling context.Context) (bool, error) {
			v, err := t.view(polling)
			if err == nil && !reportsNewAgent(v.status, t) {
				err = fmt.Errorf("%s: its agent has not reported to the leader", t.Name)
			}
			if polling.Err() == nil {
				last = err
			}
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("%w; see `sealer-seed logs %s`", cmp.Or(last, err), t.Name)
		}
		return nil
	})
}

// reportsNewAgent is also true of a host that the cluster has removed meanwhile.
func reportsNewAgent(status plan.Status, t *target) bool {
	return !slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool {
		return h.ID == t.info.AgentID && (h.Unreachable || h.Agent != agents.Digests()[t.arch])
	})
}

// recordAgents makes the new agent the one that new hosts get, and changes nothing else in the committed spec.
func (s *Session) recordAgents(ctx context.Context) error {
	v, err := s.awaitView(ctx)
	if err != nil || maps.Equal(v.spec.Agents, agents.Digests()) {
		return err
	}
	v.spec.Agents = agents.Digests()
	_, err = v.gateway.commit(ctx, &api.ApplyRequest{SpecJson: api.Encode(v.spec), SeenGeneration: v.status.Generation})
	return err
}

// awaitReports keeps a host whose agent has only just started from being taken for an
// unreachable one. The rest of apply names one that stays so.
func (s *Session) awaitReports(ctx context.Context, upgraded []*target) {
	var v view
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, callDeadline, true, func(ctx context.Context) (_ bool, err error) {
		v, err = s.nextView(ctx, v)
		return !slices.ContainsFunc(upgraded, func(t *target) bool { return !reportsNewAgent(v.status, t) }), err
	})
}

// planUpgrade describes upgradeAgents. blind means that until it has run, this seed cannot read the cluster's spec.
func (s *Session) planUpgrade(ctx context.Context) (lines []string, blind bool, _ error) {
	u, err := s.prepareUpgrade(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, t := range u.outdated() {
		m, _ := u.memberList.Member(t.info.AgentID)
		lines = append(
			lines,
			fmt.Sprintf(
				"%s (%s %s): replace the agent with that of %s, and restart it and the node services",
				t.Name,
				t.Role,
				m.NodeName,
				release.Version(),
			),
		)
		blind = blind || (isMaster(t) && errors.Join(t.needsUpgrade(), t.unfinishedUpgrade()) != nil)
	}
	if len(lines) > 0 {
		lines = append(lines, "The masters' agents are replaced together, and then the workers'. No pod restarts for that.")
	}
	if blind {
		lines = append(lines, "The Clusterfile can be compared with the cluster only afterwards, so leave it as it was last applied.")
		if err := unreachableError(s.targets); err != nil {
			s.notef("warning: %v", err)
		}
	}
	return lines, blind, nil
}
