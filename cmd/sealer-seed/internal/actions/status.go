package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh"
)

const (
	// secondLook bounds a question that only improves a status.
	secondLook  = 2 * time.Second
	cannotStart = "its agent cannot start: "
)

// Status gives the leader's view or, without quorum, what each host says of itself. It may be called again with the same hosts.
func Status(ctx context.Context, clusterName string, hosts fleet.Hosts) (plan.Status, error) {
	v, err := leaderView(ctx, hosts.Masters())
	if err == nil {
		explainSilence(ctx, hosts, v.Status.Hosts)
		return v.Status, nil
	}
	memberList, err := hosts.ProbeCluster(ctx)
	if err != nil {
		return plan.Status{}, err
	}
	status := statusFromHosts(ctx, hosts, memberList)
	// Asking every host takes long enough for an election to have ended.
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	v, err = hosts.Masters().Reachable().Enrolled().FirstView(ctx)
	if err == nil && v.Spec.Name == clusterName {
		return v.Status, nil
	}
	return status, nil
}

// leaderView asks all masters. While one has not answered it keeps asking the others,
// since that one may be a frozen leader, whom they replace.
func leaderView(ctx context.Context, masters fleet.Hosts) (fleet.View, error) {
	var unanswered atomic.Int64
	unanswered.Store(int64(len(masters)))
	v, _, err := fleet.First(ctx, masters, func(ctx context.Context, h *fleet.Host) (v fleet.View, err error) {
		_, err = h.DescribeMember(ctx)
		member := err == nil
		if member {
			v, err = h.View(ctx, 0)
		}
		unanswered.Add(-1)
		for member && err != nil && unanswered.Load() > 0 && sleep.For(ctx, pollInterval) {
			v, err = h.View(ctx, 0)
		}
		return v, err
	})
	return v, err
}

// explainSilence asks hosts that the leader does not hear from, in case they know why, and writes that
// into their statuses. One that is off must not delay the status for long.
func explainSilence(ctx context.Context, hosts fleet.Hosts, statuses []plan.HostStatus) {
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	silent := map[string]*plan.HostStatus{}
	for i := range statuses {
		if statuses[i].Unreachable {
			silent[statuses[i].Address] = &statuses[i]
		}
	}
	fleet.Visit(hosts.Where(func(h *fleet.Host) bool { return silent[h.Name] != nil }), func(h *fleet.Host) {
		output, err := h.Run(ctx, nil, plan.AgentBinary, "identify")
		var info api.AgentInfo
		_ = json.Unmarshal(output, &info) // no answer explains nothing
		if failed, ran := errors.AsType[*ssh.CommandError](err); ran && info.Damaged {
			info.StartFailure = failed.Output
		}
		if info.StartFailure != "" {
			silent[h.Name].Error = cannotStart + info.StartFailure
		}
	})
}

// statusFromHosts follows a probe.
func statusFromHosts(ctx context.Context, hosts fleet.Hosts, memberList pki.MemberList) plan.Status {
	status := plan.Status{ClusterID: memberList.ClusterID, Generation: memberList.Generation, Hosts: make([]plan.HostStatus, len(hosts))}
	status.Waiting, status.Warnings = "a majority of masters", []string{fleet.ErrNoLeader.Error()}
	if hosts.LogIsLost(ctx) {
		status.Waiting, status.Warnings = "the raft log to be rebuilt", []string{plan.ErrLogLost.Error()}
	}
	fleet.Visit(hosts, func(h *fleet.Host) { status.Hosts[slices.Index(hosts, h)] = hostStatus(ctx, h) })
	return status
}

func hostStatus(ctx context.Context, h *fleet.Host) plan.HostStatus {
	var description *api.DescribeResponse
	var err error
	switch {
	case !h.Reachable():
		err = h.Unreachable
	case h.Info.StartFailure != "":
		err = errors.New(cannotStart + h.Info.StartFailure)
	case !h.Info.Running:
		err = errors.New("no agent runs there; `sealer-seed apply` starts one")
	default:
		description, err = h.DescribeMember(ctx)
	}
	entry, entryErr := api.Decode[plan.Host](description.GetHostJson())
	report, reportErr := api.Decode[plan.Report](description.GetReportJson())
	entry.ID, entry.Address, entry.Role = h.Info.AgentID, h.Name, h.Role
	status := plan.HostStatusFrom(entry, report)
	if report.LogEmpty {
		status.Error = cmp.Or(status.Error, "its raft log is empty, and no leader has sent it another")
	}
	if err = cmp.Or(err, entryErr, reportErr); err != nil {
		status.Unreachable, status.Error = true, err.Error()
	}
	return status
}
