package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// logIsLost reports whether every master of the cluster says that its raft log is empty. It follows a probe.
func (s *Session) logIsLost(ctx context.Context) bool {
	masters := s.newestMemberList(func(*target, string, string) {}).Masters()
	present := where(s.targets, func(t *target) bool { return reachable(t) && isMaster(t) })
	if len(present) == 0 || len(present) < len(masters) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, viewDeadline)
	defer cancel()
	// The first master that has a log, or does not tell, settles it.
	_, _, err := first(ctx, present, func(ctx context.Context, t *target) (bool, error) {
		description, _ := t.describe(ctx)
		if report, _ := api.Decode[plan.Report](description.GetReportJson()); report.LogEmpty {
			return false, plan.ErrLogLost
		}
		return true, nil
	})
	return err != nil
}

func allLogsEmpty(masters []*target, exams map[*target]api.RecoveryStatus) bool {
	return !slices.ContainsFunc(masters, func(t *target) bool { return !exams[t].LogEmpty })
}

// onlyLogIsLost reports whether the log can be rebuilt with etcd left as it is. Every master must be
// seen to have none, or an old log could come back beside the new one.
func onlyLogIsLost(present []*target, exams map[*target]api.RecoveryStatus, masters int) bool {
	intact := len(where(present, func(t *target) bool { return exams[t].EtcdIntact }))
	recovering := slices.ContainsFunc(present, func(t *target) bool { return exams[t].Recovering })
	// With no etcd data at all, the log is what a restore needs.
	return len(present) == masters && allLogsEmpty(present, exams) && !recovering && (intact >= plan.Majority(masters) || intact == 0)
}

func newestCheckpoint(present []*target, exams map[*target]api.RecoveryStatus) (*target, error) {
	newest := slices.MaxFunc(present, func(a, b *target) int {
		return cmp.Or(exams[a].Checkpoint.Compare(exams[b].Checkpoint), cmp.Compare(exams[a].CheckpointIndex, exams[b].CheckpointIndex))
	})
	if exams[newest].Checkpoint.Generation == 0 {
		return nil, errors.New(
			"every master has lost its raft log and its checkpoint, and with them the spec and the agents' keys; " + restoreRemedy,
		)
	}
	return newest, nil
}

// rebuildLog starts a new raft group on one master. The others wait with their empty logs, and it adds them.
func (s *Session) rebuildLog(
	ctx context.Context,
	memberList pki.MemberList,
	present []*target,
	exams map[*target]api.RecoveryStatus,
	confirm func(what string) error,
) error {
	source, err := newestCheckpoint(present, exams)
	if err != nil {
		return err
	}
	kept := exams[source].Checkpoint
	what := fmt.Sprintf("rebuild the raft log of %s from the checkpoint of %s, leaving etcd as it is", s.File.Name, source.Name)
	if memberList.Generation > kept.Generation {
		what += fmt.Sprintf(", and take the spec back from generation %d to %d", memberList.Generation, kept.Generation)
	}
	if err := confirm(what); err != nil {
		return err
	}
	s.notef("%s: rebuilding the raft log", source.Name)
	if _, err := source.run(ctx, nil, plan.AgentBinary, "rebuild-log"); err != nil {
		return fmt.Errorf("%w\netcd was not touched; run recover again once the cause is gone", err)
	}
	return nil
}
