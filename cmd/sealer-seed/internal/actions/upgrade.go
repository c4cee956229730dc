package actions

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
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/upgrade"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// comeUpTimeout outlasts several elections, and the replay of a long log.
const comeUpTimeout = 2 * time.Minute

// agentUpgrade is the hosts before their agents are replaced with this seed's.
type agentUpgrade struct {
	hosts      fleet.Hosts
	memberList pki.MemberList
	// masters and workers are the members that can be reached, and installed has the digest of each one's agent.
	masters, workers fleet.Hosts
	installed        map[*fleet.Host]string
}

// outdated gives those of some members on which there is anything to do.
func (u agentUpgrade) outdated(members fleet.Hosts) fleet.Hosts {
	return members.Where(func(h *fleet.Host) bool { return u.of(h).Outdated() })
}

// of gives the upgrade of one member.
func (u agentUpgrade) of(h *fleet.Host) upgrade.Host {
	return upgrade.Host{
		ID: h.Info.AgentID, Installed: u.installed[h], Wanted: agents.Digests()[h.Arch], Pending: h.Info.Upgrade,
		Do: func(ctx context.Context, action api.UpgradeAction, group map[string]string) error {
			request := api.Encode(api.UpgradeRequest{Group: group, Info: h.Info})
			_, err := h.Run(ctx, bytes.NewReader(request), h.AgentPath(), "upgrade", "--action", string(action))
			return err
		},
	}
}

// upgradeAgents makes this seed's agent the cluster's, and reports whether any host had another. It calls no old agent's RPC.
// A member that is out of reach is left as it is, and the rest of apply names it.
func upgradeAgents(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) (changed bool, _ error) {
	u, outdated, err := prepareUpgrade(ctx, f, hosts)
	if err != nil || len(outdated) == 0 {
		return false, err
	}
	defer agents.Unstage(ctx, f, hosts)
	lacking := outdated.Where(func(h *fleet.Host) bool { return u.installed[h] != agents.Digests()[h.Arch] })
	f.Notef("agents: staging %s on %d host(s)", release.Version(), len(lacking))
	unstaged := agents.Stage(ctx, f, plan.Spec{Network: f.File.Network, Agents: agents.Digests()}, nil, lacking)
	if err := u.masters.Errors(unstaged); err != nil {
		return false, fmt.Errorf("%w\nno agent was replaced; run %s again once the cause is gone", err, fleet.UpgradeCommand)
	}

	var recordErr error
	if len(u.outdated(u.masters)) > 0 {
		f.Notef("agents: replacing the masters'")
		err := upgrade.Replace(ctx, lists.Map(u.masters, u.of), func(ctx context.Context) error {
			f.Notef("agents: waiting for the masters to elect a leader")
			return awaitMasters(ctx, u.masters)
		})
		if err != nil {
			return false, fmt.Errorf("the masters' agents were not upgraded: %w\nKubernetes keeps serving; run %s again once the cause is gone",
				err, fleet.UpgradeCommand)
		}
		recordErr = recordAgents(ctx, hosts)
	}
	workers := u.outdated(u.workers)
	if len(workers) > 0 {
		f.Notef("agents: replacing %d worker(s)'", len(workers))
	}
	err = workers.Each(func(h *fleet.Host) error {
		if err := unstaged[h]; err != nil {
			return err
		}
		// systemd has seen the agent load its state and listen, which is all that a worker can show alone.
		return upgrade.Replace(ctx, []upgrade.Host{u.of(h)}, func(context.Context) error { return nil })
	})
	if err = errors.Join(recordErr, err); err != nil {
		return true, fmt.Errorf("%w\nthe other hosts have the new agent; run %s again once the cause is gone", err, fleet.UpgradeCommand)
	}
	if len(u.masters) > 0 {
		awaitReports(ctx, hosts, outdated)
	}
	return true, nil
}

// prepareUpgrade changes nothing, and refuses an upgrade that could not be carried through. It also gives the outdated members.
func prepareUpgrade(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) (u agentUpgrade, outdated fleet.Hosts, err error) {
	u.hosts = hosts
	if u.memberList, err = hosts.Identify(ctx); err != nil {
		return u, nil, err
	}
	members := hosts.Reachable().Enrolled()
	u.masters = members.Where(func(h *fleet.Host) bool {
		m, _ := u.memberList.Member(h.Info.AgentID)
		// Until the first spec is committed, the masters may have no raft group to come up in.
		return m.Role == plan.Master && u.memberList.Generation > 0
	})
	u.workers = members.Without(u.masters...)
	u.installed, err = fleet.Gather(members, func(h *fleet.Host) (string, error) {
		output, err := h.Run(ctx, nil, "sha256sum", plan.AgentBinary)
		sum, _, _ := strings.Cut(string(output), " ")
		return "sha256:" + sum, err
	})
	outdated = u.outdated(slices.Concat(u.masters, u.workers))
	if err != nil || len(outdated) == 0 {
		return u, nil, err
	}
	err = members.Each(refuseUpgrade)
	// A provider that makes hosts lists all that exist.
	if !f.MakesHosts() {
		err = errors.Join(err, u.refuseUnlisted())
	}
	return u, outdated, cmp.Or(badinput.Wrap(err), u.requireMasters())
}

func refuseUpgrade(h *fleet.Host) error {
	if agents.Digests()[h.Arch] == "" {
		return noAgentFor(h.Name, h.Arch)
	}
	if olderRelease(release.Version(), h.Info.Version) {
		return fmt.Errorf("%s has the agent of %s, and agents are never downgraded; use that sealer-seed or a later one, not %s",
			h.Name, h.Info.Version, release.Version())
	}
	return nil
}

func noAgentFor(name, arch string) error {
	return fmt.Errorf("%s: this seed has no agent for linux/%s to upgrade to; build it with `make install`", name, arch)
}

// olderRelease is false of builds that no tag names, as they have no order.
func olderRelease(ours, theirs string) bool {
	a, errA := version.ParseGeneric(ours)
	b, errB := version.ParseGeneric(theirs)
	return errA == nil && errB == nil && a.LessThan(b)
}

// refuseUnlisted finds members that the seed has no login for.
func (u agentUpgrade) refuseUnlisted() error {
	var unlisted []string
	for _, m := range u.memberList.Members {
		if u.hosts.WithID(m.ID) == nil {
			unlisted = append(unlisted, fmt.Sprintf("%s (%s)", m.NodeName, m.IP))
		}
	}
	// A host that is off, or was re-imaged, may be any of them.
	if len(unlisted) <= len(u.hosts)-len(u.hosts.Enrolled()) {
		return nil
	}
	return fmt.Errorf(
		"the Clusterfile lacks members among %s, whose agents would be left behind, and nothing was changed; list them for the upgrade, and remove them afterwards",
		strings.Join(unlisted, ", "),
	)
}

// requireMasters lets a minority be away only where it cannot commit beside the others, or the upgrade has already begun.
func (u agentUpgrade) requireMasters() error {
	all := len(u.memberList.Masters())
	sameFormat := slices.ContainsFunc(u.masters, func(h *fleet.Host) bool { return h.Info.Format == release.Format })
	var problem string
	switch {
	case u.memberList.Generation == 0 || len(u.masters) == all:
		return nil
	case len(u.masters) < plan.Majority(all):
		problem = "an upgrade needs a majority; bring them back, or `recover` with the seed of the cluster's release"
	case sameFormat && !upgrade.Begun(lists.Map(u.masters, u.of)):
		problem = "the others could go on with the new agents, and so make a rollback unsafe; bring them back, or remove them with `sealer-seed apply --prune`"
	default:
		return nil
	}
	return errors.Join(
		u.hosts.Masters().UnreachableError(),
		fmt.Errorf("no agent was replaced: only %d of %d masters answer, and %s", len(u.masters), all, problem),
	)
}

// awaitMasters returns once each master reaches a leader that has applied the whole log, and has reported to it.
func awaitMasters(ctx context.Context, masters fleet.Hosts) error {
	return masters.Each(func(h *fleet.Host) (last error) {
		err := wait.PollUntilContextTimeout(ctx, pollInterval, comeUpTimeout, true, func(polling context.Context) (bool, error) {
			v, err := h.View(polling, 0)
			if err == nil && yetToReport(v.Status, h) {
				err = fmt.Errorf("%s: its agent has not reported to the leader", h.Name)
			}
			if polling.Err() == nil {
				last = err
			}
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("%w; see `sealer-seed logs %s`", cmp.Or(last, err), h.Name)
		}
		return nil
	})
}

// yetToReport is true until the leader hears from a host's new agent, or the cluster has removed the host.
func yetToReport(status plan.Status, h *fleet.Host) bool {
	return slices.ContainsFunc(status.Hosts, func(s plan.HostStatus) bool {
		return s.ID == h.Info.AgentID && (s.Unreachable || s.Agent != agents.Digests()[h.Arch])
	})
}

// recordAgents makes the new agent the one that new hosts get, and changes nothing else in the committed spec.
func recordAgents(ctx context.Context, hosts fleet.Hosts) error {
	v, err := hosts.AwaitView(ctx)
	if err != nil || maps.Equal(v.Spec.Agents, agents.Digests()) {
		return err
	}
	v.Spec.Agents = agents.Digests()
	_, err = commitEdited(ctx, v)
	return err
}

// awaitReports keeps a host whose agent has only just started from being taken for an
// unreachable one. The rest of apply names one that stays so.
func awaitReports(ctx context.Context, hosts, upgraded fleet.Hosts) {
	var v fleet.View
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, fleet.CallTimeout, true, func(ctx context.Context) (_ bool, err error) {
		v, err = hosts.NextView(ctx, v)
		return !slices.ContainsFunc(upgraded, func(h *fleet.Host) bool { return yetToReport(v.Status, h) }), err
	})
}

// planUpgrade describes upgradeAgents. blind means that until it has run, this seed cannot read the cluster's spec.
func planUpgrade(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) (lines []string, blind bool, _ error) {
	u, outdated, err := prepareUpgrade(ctx, f, hosts)
	if err != nil {
		return nil, false, err
	}
	for _, h := range outdated {
		m, _ := u.memberList.Member(h.Info.AgentID)
		lines = append(lines, fmt.Sprintf("%s (%s %s): replace the agent with that of %s, and restart it and the node services",
			h.Name, h.Role, m.NodeName, release.Version()))
		blind = blind || (h.IsMaster() && (h.Info.Format < release.Format || h.Info.Upgrade != nil))
	}
	if len(lines) > 0 {
		lines = append(lines, "The masters' agents are replaced together, and then the workers'. No pod restarts for that.")
	}
	if blind {
		lines = append(lines, "The Clusterfile can be compared with the cluster only afterwards, so leave it as it was last applied.")
		f.Warn(hosts.UnreachableError())
	}
	return lines, blind, nil
}
