package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	rejoinTimeout = 15 * time.Minute
	restoreRemedy = "copy a backup off a master, run `sealer-seed delete`, and then `sealer-seed restore`"
)

// recovery is what Recover has found, before it changes anything.
type recovery struct {
	hosts      fleet.Hosts
	memberList pki.MemberList
	// present are the member list's masters that answer, and exams what each of them holds.
	present fleet.Hosts
	exams   map[*fleet.Host]api.RecoveryStatus
}

// Recover rebuilds raft and etcd from one master, after quorum was lost for good, or only the
// raft log, if nothing else is lost. from names the master whose etcd survives, or else it is the
// one with the newest data. It returns the addresses of the masters that have left the cluster.
func Recover(ctx context.Context, f *fleet.Fleet, from string, confirm Confirm) (dropped []string, _ error) {
	r, err := prepareRecovery(ctx, f)
	if err != nil {
		return nil, err
	}
	if r.onlyLogIsLost() {
		err = r.rebuildLog(ctx, f, confirm)
	} else {
		dropped, err = r.recoverEtcd(ctx, f, from, confirm)
	}
	if err != nil {
		return nil, err
	}
	return dropped, awaitRecovery(ctx, f, r.hosts)
}

func prepareRecovery(ctx context.Context, f *fleet.Fleet) (r recovery, err error) {
	if r.hosts, err = f.Find(ctx); err != nil {
		return r, err
	}
	if r.memberList, err = r.hosts.Identify(ctx); err != nil {
		return r, err
	}
	if err := r.hosts.RefuseOlderAgents(); err != nil {
		return r, err
	}
	listed := r.hosts.Masters()
	if damaged := listed.Where(func(h *fleet.Host) bool { return errors.As(h.Unreachable, new(fleet.DamageError)) }); len(damaged) > 0 {
		return r, fmt.Errorf("%s has a damaged agent, but may still run etcd; switch it off or re-image it, then run recover again",
			damaged.Names())
	}
	r.present = listed.Where(func(h *fleet.Host) bool {
		m, _ := r.memberList.Member(h.Info.AgentID)
		return m.Role == plan.Master
	})
	if len(r.present) == 0 {
		return r, errors.Join(
			errors.New("no master of the cluster can be reached, so there is nothing to recover from"),
			listed.UnreachableError(),
		)
	}
	r.exams, err = inspectForRecovery(ctx, r.present)
	return r, err
}

func inspectForRecovery(ctx context.Context, masters fleet.Hosts) (map[*fleet.Host]api.RecoveryStatus, error) {
	return fleet.Gather(masters, func(h *fleet.Host) (api.RecoveryStatus, error) {
		return fleet.Call(ctx, h, api.CallInspect, api.None{})
	})
}

// rebuildLog starts a new raft group on one master. The others wait with their empty logs, and it adds them.
func (r recovery) rebuildLog(ctx context.Context, f *fleet.Fleet, confirm Confirm) error {
	source, err := r.newestCheckpoint()
	if err != nil {
		return err
	}
	kept := r.exams[source].Checkpoint
	what := fmt.Sprintf("rebuild the raft log of %s from the checkpoint of %s, leaving etcd as it is", f.File.Name, source.Name)
	if r.memberList.Generation > kept.Generation {
		what += fmt.Sprintf(", and take the spec back from generation %d to %d", r.memberList.Generation, kept.Generation)
	}
	if err := confirm(what); err != nil {
		return err
	}
	f.Notef("%s: rebuilding the raft log", source.Name)
	if _, err := fleet.Call(ctx, source, api.CallRebuildLog, api.None{}); err != nil {
		return fmt.Errorf("%w\netcd was not touched; run recover again once the cause is gone", err)
	}
	return nil
}

func (r recovery) recoverEtcd(ctx context.Context, f *fleet.Fleet, from string, confirm Confirm) (dropped []string, _ error) {
	survivor, err := r.chooseSurvivor(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, m := range r.memberList.Masters() {
		if r.present.WithID(m.ID) == nil {
			dropped = append(dropped, m.IP.String())
		}
	}
	what := fmt.Sprintf("restart the cluster %s from the etcd data of %s, losing any write that had not reached it",
		f.File.Name, survivor.Name)
	if len(dropped) > 0 {
		what += ", and drop " + strings.Join(dropped, ", ") + ", which must be off or re-imaged now, and re-imaged before they run again"
	}
	if len(dropped) > 0 && r.allLogsEmpty() {
		f.Notef("no master in reach has a raft log; if one of the others has, bringing it back may be enough")
	}
	if err := confirm(what); err != nil {
		return nil, err
	}

	if _, err := fleet.Call(ctx, survivor, api.CallTryRecover, api.None{}); err != nil {
		return nil, fmt.Errorf("%w\nnothing was changed; this master cannot be the survivor", err)
	}
	// The others stand down first, so that the old quorum can never form beside the new one.
	var rejoining []string
	for _, h := range r.present.Without(survivor) {
		f.Notef("%s: setting its etcd data and raft log aside", h.Name)
		if _, err := fleet.Call(ctx, h, api.CallStandDown, api.None{}); err != nil {
			return nil, err
		}
		rejoining, h.Info.Running = append(rejoining, h.Info.AgentID), false
	}
	f.Notef("%s: making it the only member of etcd and raft", survivor.Name)
	if _, err := fleet.Call(ctx, survivor, api.CallRecover, rejoining); err != nil {
		return nil, fmt.Errorf("%w\nits data was copied aside first; run recover again once the cause is gone", err)
	}
	return dropped, nil
}

func awaitRecovery(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts) error {
	f.StartStoppedAgents(ctx, hosts)
	v, err := hosts.AwaitView(ctx)
	if err != nil {
		return err
	}
	if v.Status.Paused {
		f.Notef("the cluster is paused, so a master that has left etcd rejoins only after `sealer-seed resume`")
		return nil
	}
	notReady := errors.New("the cluster is recovered, but not ready yet; `sealer-seed status` shows why")
	ctx, cancel := context.WithTimeoutCause(ctx, rejoinTimeout, notReady)
	defer cancel()
	_, err = follow(ctx, f, hosts, v.Status.Generation)
	return err
}
