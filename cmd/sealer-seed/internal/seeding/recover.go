package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	rejoinTimeout = 15 * time.Minute
	restoreRemedy = "copy a backup off a master, run `sealer-seed delete`, and then `sealer-seed restore`"
)

// Recover rebuilds raft and etcd from one master, after quorum was lost for good, or only the
// raft log, if nothing else is lost. from names the master whose etcd survives, or else it is the
// one with the newest data. It returns the addresses of the masters that have left the cluster.
func (s *Session) Recover(ctx context.Context, from string, confirm func(what string) error) (dropped []string, err error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	memberList, err := s.probe(ctx)
	if err != nil {
		return nil, err
	}
	if damaged := where(s.masters(), func(t *target) bool { return errors.As(t.unreachable, new(damageError)) }); len(damaged) > 0 {
		return nil, fmt.Errorf(
			"%s has a damaged agent, but may still run etcd; switch it off or re-image it, then run recover again",
			names(damaged),
		)
	}
	present := where(s.masters(), func(t *target) bool {
		m, _ := memberList.Member(t.info.AgentID)
		return m.Role == plan.Master
	})
	if len(present) == 0 {
		return nil, errors.Join(
			errors.New("no master of the cluster can be reached, so there is nothing to recover from"),
			unreachableError(s.masters()),
		)
	}
	exams, err := inspectForRecovery(ctx, present)
	if err != nil {
		return nil, err
	}
	if onlyLogIsLost(present, exams, len(memberList.Masters())) {
		err = s.rebuildLog(ctx, memberList, present, exams, confirm)
	} else {
		dropped, err = s.recoverEtcd(ctx, memberList, present, exams, from, confirm)
	}
	if err != nil {
		return nil, err
	}
	return dropped, s.awaitRecovery(ctx)
}

func (s *Session) recoverEtcd(
	ctx context.Context,
	memberList pki.MemberList,
	present []*target,
	exams map[*target]api.RecoveryStatus,
	from string,
	confirm func(what string) error,
) (dropped []string, _ error) {
	survivor, err := s.chooseSurvivor(ctx, memberList, present, exams, from)
	if err != nil {
		return nil, err
	}
	rejoining := where(present, func(t *target) bool { return t != survivor })
	for _, m := range memberList.Masters() {
		if !slices.ContainsFunc(present, func(t *target) bool { return t.info.AgentID == m.ID }) {
			dropped = append(dropped, m.IP.String())
		}
	}
	what := fmt.Sprintf(
		"restart the cluster %s from the etcd data of %s, losing any write that had not reached it",
		s.File.Name,
		survivor.Name,
	)
	if len(dropped) > 0 {
		what += ", and drop " + strings.Join(dropped, ", ") + ", which must be off or re-imaged now, and re-imaged before they run again"
	}
	if len(dropped) > 0 && allLogsEmpty(present, exams) {
		s.notef("no master in reach has a raft log; if one of the others has, bringing it back may be enough")
	}
	if err := confirm(what); err != nil {
		return nil, err
	}

	if _, err := survivor.run(ctx, nil, plan.AgentBinary, "try-recover"); err != nil {
		return nil, fmt.Errorf("%w\nnothing was changed; this master cannot be the survivor", err)
	}
	// The others stand down first, so that the old quorum can never form beside the new one.
	var ids []string
	for _, t := range rejoining {
		s.notef("%s: setting its etcd data and raft log aside", t.Name)
		if _, err := t.run(ctx, nil, plan.AgentBinary, "stand-down"); err != nil {
			return nil, err
		}
		ids, t.info.Running = append(ids, t.info.AgentID), false
	}
	s.notef("%s: making it the only member of etcd and raft", survivor.Name)
	if _, err := survivor.run(ctx, nil, plan.AgentBinary, "recover", "--rejoining="+strings.Join(ids, ",")); err != nil {
		return nil, fmt.Errorf("%w\nits data was copied aside first; run recover again once the cause is gone", err)
	}
	return dropped, nil
}

func (s *Session) awaitRecovery(ctx context.Context) error {
	s.startStoppedAgents(ctx)
	v, err := s.awaitView(ctx)
	if err != nil {
		return err
	}
	if v.status.Paused {
		s.notef("the cluster is paused, so a master that has left etcd rejoins only after `sealer-seed resume`")
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(
		ctx,
		rejoinTimeout,
		errors.New("the cluster is recovered, but not ready yet; `sealer-seed status` shows why"),
	)
	defer cancel()
	_, err = s.wait(ctx, v.status.Generation)
	return err
}

func (s *Session) chooseSurvivor(
	ctx context.Context,
	memberList pki.MemberList,
	present []*target,
	exams map[*target]api.RecoveryStatus,
	from string,
) (*target, error) {
	v, _ := firstView(ctx, present) // most often there is no leader
	masters := len(memberList.Masters())
	allSeen := len(where(s.masters(), reachable)) >= masters && unreachableError(s.masters()) == nil
	intact, err := possibleSurvivors(present, exams, masters, allSeen, v.status.LogIsBehind())
	if err != nil {
		return nil, err
	}
	if err := s.refuseUnknownAgents(ctx, present, v); err != nil {
		return nil, err
	}
	newest := newestSurvivor(intact, exams)
	if from == "" && newest != nil {
		return newest, nil
	}
	if chosen, err := s.named(from); err == nil && slices.Contains(intact, chosen) {
		if newest != nil && exams[chosen].EtcdRevision < exams[newest].EtcdRevision {
			return nil, InputError{
				fmt.Errorf("%s has newer etcd data than %s; leave out --from or, to give those writes up, switch %[1]s off", newest.Name, chosen.Name),
			}
		}
		return chosen, nil
	}
	return nil, InputError{fmt.Errorf("name with --from one of the masters that have their data: %s", names(intact))}
}

// newestSurvivor is nil where the etcd of one of several does not answer, since that one may be the newest.
func newestSurvivor(intact []*target, exams map[*target]api.RecoveryStatus) *target {
	if len(intact) > 1 && slices.ContainsFunc(intact, func(t *target) bool { return exams[t].EtcdRevision == 0 }) {
		return nil
	}
	return slices.MaxFunc(intact, func(a, b *target) int { return cmp.Compare(exams[a].EtcdRevision, exams[b].EtcdRevision) })
}

// possibleSurvivors refuses wherever the old quorum lives, or could live again. A master whose
// recovery was cut short may have a quorum of its own by then, but only while it alone has data.
func possibleSurvivors(present []*target, exams map[*target]api.RecoveryStatus, masters int, allSeen, logIsBehind bool) ([]*target, error) {
	intact := where(present, func(t *target) bool { return exams[t].EtcdIntact })
	if len(intact) == 1 && exams[intact[0]].Recovering {
		return intact, nil
	}
	switch {
	// Most masters are seen to have lost their agents, so raft is lost even if etcd is not.
	case allSeen && len(present) < plan.Majority(masters) && len(intact) > 0:
		return intact, nil
	// Only a new epoch helps. Those that stand down take the old etcd's quorum with them.
	case len(intact) >= plan.Majority(masters) && (logIsBehind || allLogsEmpty(present, exams)):
		return intact, nil
	case slices.ContainsFunc(present, func(t *target) bool { return exams[t].EtcdHealthy }) && allLogsEmpty(present, exams):
		return nil, errors.New(
			"etcd has its quorum, but no master in reach has a raft log; let the others run, and reach them from here, or switch them off",
		)
	case slices.ContainsFunc(present, func(t *target) bool { return exams[t].EtcdHealthy }):
		return nil, errors.New("etcd has its quorum, so there is nothing to recover; `sealer-seed status` shows what is wrong")
	case len(intact) >= plan.Majority(masters):
		return nil, fmt.Errorf(
			"%s still have their data, so the quorum is not lost for good; let them run and reach each other or, if one never became a voter, switch it off",
			names(intact),
		)
	case len(intact) == 0:
		return nil, errors.New(
			"no master that can be reached has its etcd data; if `sealer-seed status` shows a leader, run `sealer-seed restore`, or else " + restoreRemedy,
		)
	}
	return intact, nil
}

func inspectForRecovery(ctx context.Context, masters []*target) (map[*target]api.RecoveryStatus, error) {
	exams := map[*target]api.RecoveryStatus{}
	var mu sync.Mutex
	return exams, each(masters, func(t *target) error {
		output, err := t.run(ctx, nil, plan.AgentBinary, "inspect")
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		exams[t], err = api.Decode[api.RecoveryStatus](output)
		return t.failed("inspect", err)
	})
}

// refuseUnknownAgents finds a master that cannot be made to stand down, and yet runs.
func (s *Session) refuseUnknownAgents(ctx context.Context, present []*target, v view) error {
	for _, h := range v.status.Hosts {
		if h.Roles[0] == plan.Master && !h.Unreachable &&
			!slices.ContainsFunc(s.masters(), func(t *target) bool { return t.Name == h.Address && reachable(t) }) {
			return fmt.Errorf(
				"the master %s may still run, but cannot be reached from here; fix that or switch it off, then run recover again",
				h.Address,
			)
		}
	}
	return each(where(s.masters(), func(t *target) bool { return reachable(t) && !slices.Contains(present, t) }), func(t *target) error {
		if _, err := t.run(ctx, nil, "test", "!", "-e", plan.KubernetesDir+"/manifests/etcd.yaml"); err != nil {
			return fmt.Errorf(
				"%s has no agent of this cluster, but may still run etcd; switch it off or re-image it, then run recover again",
				t.Name,
			)
		}
		return nil
	})
}
