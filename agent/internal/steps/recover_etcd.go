package steps

import (
	"context"
	"errors"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// LocalEtcd is this master's member, for the operator's recovery. No plan orders these acts.
type LocalEtcd struct{ job job }

// LocalEtcd takes the host's stored plan.
func (p *Executor) LocalEtcd(stored plan.Plan) LocalEtcd {
	return LocalEtcd{job{Executor: p, plan: stored}}
}

// Intact reports whether the member still has the data that it had.
func (e LocalEtcd) Intact(ctx context.Context) bool {
	return e.job.hasOwnEtcdData() && e.job.etcdDamage(ctx) == ""
}

// Revision is the newest that the member has, or zero if it does not answer.
func (e LocalEtcd) Revision(ctx context.Context) int64 {
	revision, _ := e.job.Etcd.Revision(ctx, e.job.plan.Host)
	return revision
}

// Healthy reports whether the member is part of a quorum.
func (e LocalEtcd) Healthy(ctx context.Context) bool { return e.job.etcdHealthy(ctx) }

// SetAside stops the member and moves its data aside. The API server is restarted,
// since its cache may hold writes that the survivor never saw.
func (e LocalEtcd) SetAside(ctx context.Context) error {
	if err := e.job.setEtcdAside(ctx); err != nil {
		return err
	}
	return e.job.stopStaticPod(ctx, "kube-apiserver")
}

// MakeSole copies the data aside, makes the member the only one of its cluster, and starts
// it again. It calls noWayBack just before it first changes the data.
func (e LocalEtcd) MakeSole(ctx context.Context, noWayBack func() error) error {
	j := e.job
	if !e.Intact(ctx) {
		return errors.New("this master's etcd data is not intact")
	}
	if err := j.stopEtcd(ctx); err != nil {
		return err
	}
	if _, err := j.Host.Programs.Run(ctx, "cp", "--archive", j.etcdMemberDir(), j.etcdAside()); err != nil {
		return err
	}
	if err := noWayBack(); err != nil {
		return err
	}
	run := isolatedEtcd(j.plan.DataRoot.Etcd(), etcdServes, "--force-new-cluster")
	// etcd writes its database every 100 ms, and the revision must be raised after all that its log holds.
	run.linger = time.Second
	if err := j.runEtcdOnce(ctx, run); err != nil {
		return err
	}
	if err := j.Etcd.RaiseRevision(j.etcdMemberDir()); err != nil {
		return err
	}
	if err := j.ownEtcdData(); err != nil {
		return err
	}
	manifest := j.Host.Journal.Read().Outputs[controlPlaneOutput].Files[etcdManifest]
	if err := j.Host.Write(host.File{Path: etcdManifest, Mode: 0o600}, manifest); err != nil {
		return err
	}
	// The kubelet tells the API of a static pod before it starts it, and an API server
	// that has lost its etcd hangs. With both started afresh, etcd comes first, as at boot.
	if err := j.Host.Systemd.Stop(ctx, units.Kubelet.Name); err != nil {
		return err
	}
	if err := errors.Join(j.stopStaticPod(ctx, "kube-apiserver"), j.Host.Systemd.Start(ctx, units.Kubelet.Name)); err != nil {
		return err
	}
	return e.removeOthers(ctx)
}

// removeOthers waits for the member's pod to start.
func (e LocalEtcd) removeOthers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	self := e.job.plan.Host
	for {
		err := await(ctx, func(ctx context.Context) error { return e.job.Etcd.RemoveOthers(ctx, self) })
		if err == nil || ctx.Err() != nil {
			return e.job.withPodLog(context.WithoutCancel(ctx), err, plan.EtcdPod)
		}
	}
}
