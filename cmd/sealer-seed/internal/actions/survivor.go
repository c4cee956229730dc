package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// This file decides whether a cluster may be recovered, and from which master.

// having gives those of the present masters whose exam passes a test.
func (r recovery) having(test func(api.RecoveryStatus) bool) fleet.Hosts {
	return r.present.Where(func(h *fleet.Host) bool { return test(r.exams[h]) })
}

func (r recovery) intact() fleet.Hosts {
	return r.having(func(s api.RecoveryStatus) bool { return s.EtcdIntact })
}

func (r recovery) allLogsEmpty() bool {
	return len(r.having(func(s api.RecoveryStatus) bool { return !s.LogEmpty })) == 0
}

// onlyLogIsLost reports whether the log can be rebuilt with etcd left as it is. Every master must be
// seen to have none, or an old log could come back beside the new one.
func (r recovery) onlyLogIsLost() bool {
	masters, intact := len(r.memberList.Masters()), len(r.intact())
	recovering := len(r.having(func(s api.RecoveryStatus) bool { return s.Recovering })) > 0
	// With no etcd data at all, the log is what a restore needs.
	return len(r.present) == masters && r.allLogsEmpty() && !recovering && (intact >= plan.Majority(masters) || intact == 0)
}

func (r recovery) newestCheckpoint() (*fleet.Host, error) {
	newest := slices.MaxFunc(r.present, func(a, b *fleet.Host) int {
		x, y := r.exams[a], r.exams[b]
		return cmp.Or(x.Checkpoint.Compare(y.Checkpoint), cmp.Compare(x.CheckpointIndex, y.CheckpointIndex))
	})
	if r.exams[newest].Checkpoint.Generation == 0 {
		return nil, errors.New(
			"every master has lost its raft log and its checkpoint, and with them the spec and the agents' keys; " + restoreRemedy,
		)
	}
	return newest, nil
}

func (r recovery) chooseSurvivor(ctx context.Context, from string) (*fleet.Host, error) {
	v, _ := r.present.FirstView(ctx) // most often there is no leader
	listed := r.hosts.Masters()
	allSeen := len(listed) >= len(r.memberList.Masters()) && listed.UnreachableError() == nil
	if err := r.refuseLivingQuorum(allSeen, v.Status.LogIsBehind()); err != nil {
		return nil, err
	}
	if err := r.refuseUnknownAgents(ctx, v.Status); err != nil {
		return nil, err
	}
	newest := r.newestSurvivor()
	if from == "" && newest != nil {
		return newest, nil
	}
	chosen, err := r.hosts.Named(from)
	if err != nil || !slices.Contains(r.intact(), chosen) {
		return nil, badinput.Errorf("name with --from one of the masters that have their data: %s", r.intact().Names())
	}
	if newest != nil && r.exams[chosen].EtcdRevision < r.exams[newest].EtcdRevision {
		return nil, badinput.Errorf("%s has newer etcd data than %s; leave out --from or, to give those writes up, switch %[1]s off",
			newest.Name, chosen.Name)
	}
	return chosen, nil
}

// newestSurvivor is nil where the etcd of one of several does not answer, since that one may be the newest.
func (r recovery) newestSurvivor() *fleet.Host {
	intact := r.intact()
	if len(intact) > 1 && slices.ContainsFunc(intact, func(h *fleet.Host) bool { return r.exams[h].EtcdRevision == 0 }) {
		return nil
	}
	return slices.MaxFunc(intact, func(a, b *fleet.Host) int { return cmp.Compare(r.exams[a].EtcdRevision, r.exams[b].EtcdRevision) })
}

// refuseLivingQuorum fails wherever the old quorum lives, or could live again. Where it does not, some master has its data.
func (r recovery) refuseLivingQuorum(allSeen, logIsBehind bool) error {
	intact, majority := r.intact(), plan.Majority(len(r.memberList.Masters()))
	etcdServes := len(r.having(func(s api.RecoveryStatus) bool { return s.EtcdHealthy })) > 0
	// A master whose recovery was cut short may have a quorum of its own by then, but only while it alone has data.
	resumes := len(intact) == 1 && r.exams[intact[0]].Recovering
	// Most masters are seen to have lost their agents, so raft is lost even if etcd is not.
	agentsLost := allSeen && len(r.present) < majority && len(intact) > 0
	// Only a new epoch helps. Those that stand down take the old etcd's quorum with them.
	logLost := len(intact) >= majority && (logIsBehind || r.allLogsEmpty())
	switch {
	case resumes || agentsLost || logLost:
		return nil
	case etcdServes && r.allLogsEmpty():
		return errors.New(
			"etcd has its quorum, but no master in reach has a raft log; let the others run, and reach them from here, or switch them off",
		)
	case etcdServes:
		return errors.New("etcd has its quorum, so there is nothing to recover; `sealer-seed status` shows what is wrong")
	case len(intact) >= majority:
		return fmt.Errorf(
			"%s still have their data, so the quorum is not lost for good; let them run and reach each other or, if one never became a voter, switch it off",
			intact.Names(),
		)
	case len(intact) == 0:
		return errors.New(
			"no master that can be reached has its etcd data; if `sealer-seed status` shows a leader, run `sealer-seed restore`, or else " + restoreRemedy,
		)
	}
	return nil
}

// refuseUnknownAgents finds a master that cannot be made to stand down, and yet runs.
func (r recovery) refuseUnknownAgents(ctx context.Context, status plan.Status) error {
	inReach := r.hosts.Masters().Reachable()
	for _, h := range status.Hosts {
		if h.Roles[0] == plan.Master && !h.Unreachable && !slices.Contains(inReach.NameList(), h.Address) {
			return fmt.Errorf("the master %s may still run, but cannot be reached from here; fix that or switch it off, then run recover again",
				h.Address)
		}
	}
	return inReach.Without(r.present...).Each(func(h *fleet.Host) error {
		if _, err := h.Run(ctx, nil, "test", "!", "-e", plan.KubernetesDir+"/manifests/etcd.yaml"); err != nil {
			return fmt.Errorf("%s has no agent of this cluster, but may still run etcd; switch it off or re-image it, then run recover again",
				h.Name)
		}
		return nil
	})
}
