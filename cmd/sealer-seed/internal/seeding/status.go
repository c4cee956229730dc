package seeding

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sealer-seed/sealer/internal/record"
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

// Status gives the leader's view or, without quorum, what each host says of itself.
func (s *Session) Status(ctx context.Context) (plan.Status, error) {
	if s.targets == nil {
		if err := s.find(ctx); err != nil {
			return plan.Status{}, err
		}
	}
	v, err := s.leaderView(ctx)
	if err == nil {
		s.explainSilence(ctx, v.status.Hosts)
		return v.status, nil
	}
	status, err := s.statusFromHosts(ctx)
	if err != nil {
		return status, err
	}
	// Asking every host takes long enough for an election to have ended.
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	v, err = firstView(ctx, where(s.masters(), func(t *target) bool { return reachable(t) && enrolled(t) }))
	if err == nil && v.spec.Name == s.File.Name {
		return v.status, nil
	}
	return status, nil
}

// leaderView asks all masters. While one has not answered it keeps asking the others,
// since that one may be a frozen leader, whom they replace.
func (s *Session) leaderView(ctx context.Context) (view, error) {
	var unanswered atomic.Int64
	unanswered.Store(int64(len(s.masters())))
	v, _, err := first(ctx, s.masters(), func(ctx context.Context, t *target) (v view, err error) {
		_, notMember := s.describeMember(ctx, t)
		if err = notMember; err == nil {
			v, err = t.view(ctx)
		}
		unanswered.Add(-1)
		for notMember == nil && err != nil && unanswered.Load() > 0 && sleep.For(ctx, pollInterval) {
			v, err = t.view(ctx)
		}
		return v, err
	})
	return v, err
}

// explainSilence asks hosts that the leader does not hear from, in case they know why. One that is off must not delay the status for long.
func (s *Session) explainSilence(ctx context.Context, hosts []plan.HostStatus) {
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	silent := map[string]*plan.HostStatus{}
	for i := range hosts {
		if hosts[i].Unreachable {
			silent[hosts[i].Address] = &hosts[i]
		}
	}
	_ = each(where(s.targets, func(t *target) bool { return silent[t.Name] != nil }), func(t *target) error {
		output, err := t.run(ctx, nil, plan.AgentBinary, "identify")
		var info api.AgentInfo
		if failed, ok := errors.AsType[*ssh.CommandError](err); ok && strings.Contains(failed.Output, record.ErrDamaged.Error()) {
			silent[t.Name].Error = cannotStart + failed.Output
		} else if json.Unmarshal(output, &info) == nil && info.StartFailure != "" {
			silent[t.Name].Error = cannotStart + info.StartFailure
		}
		return nil
	})
}

// describeMember fails on a host that is not part of this Clusterfile's cluster.
func (s *Session) describeMember(ctx context.Context, t *target) (*api.DescribeResponse, error) {
	description, err := t.describe(ctx)
	if err == nil && description.GetClusterName() != s.File.Name {
		err = fmt.Errorf("%s is not a member of the cluster %s", t.Name, s.File.Name)
	}
	return description, err
}

// probeCluster probes the hosts, to tell a login that fails, or no cluster at all, from a cluster in trouble.
func (s *Session) probeCluster(ctx context.Context) (clusterID string, generation uint64, err error) {
	memberList, err := s.probe(ctx)
	if err == nil && memberList.ClusterID == "" {
		err = cmp.Or(unreachableError(s.targets), errNoCluster)
	}
	return memberList.ClusterID, memberList.Generation, err
}

func (s *Session) statusFromHosts(ctx context.Context) (status plan.Status, err error) {
	if status.ClusterID, status.Generation, err = s.probeCluster(ctx); err != nil {
		return status, err
	}
	status.Waiting, status.Warnings = "a majority of masters", []string{ErrNoLeader.Error()}
	if s.logIsLost(ctx) {
		status.Waiting, status.Warnings = "the raft log to be rebuilt", []string{plan.ErrLogLost.Error()}
	}
	status.Hosts = make([]plan.HostStatus, len(s.targets))
	return status, each(s.targets, func(t *target) error {
		status.Hosts[slices.Index(s.targets, t)] = s.hostStatus(ctx, t)
		return nil
	})
}

func (s *Session) hostStatus(ctx context.Context, t *target) plan.HostStatus {
	var description *api.DescribeResponse
	var err error
	switch {
	case t.unreachable != nil:
		err = t.unreachable
	case t.info.StartFailure != "":
		err = errors.New(cannotStart + t.info.StartFailure)
	case !t.info.Running:
		err = errors.New("no agent runs there; `sealer-seed apply` starts one")
	default:
		description, err = s.describeMember(ctx, t)
	}
	h, hostErr := api.Decode[plan.Host](description.GetHostJson())
	report, reportErr := api.Decode[plan.Report](description.GetReportJson())
	h.ID, h.Address, h.Role = t.info.AgentID, t.Name, t.Role
	status := plan.HostStatusFrom(h, report)
	if report.LogEmpty {
		status.Error = cmp.Or(status.Error, "its raft log is empty, and no leader has sent it another")
	}
	if err = cmp.Or(err, hostErr, reportErr); err != nil {
		status.Unreachable, status.Error = true, err.Error()
	}
	return status
}
