package steps

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/etcd"
)

// LocalEtcd is this master's member, for the operator's recovery. No plan orders these acts.
type LocalEtcd struct{ job job }

// NewLocalEtcd takes the host's stored plan.
func NewLocalEtcd(h *host.Host, stored plan.Plan) LocalEtcd {
	return LocalEtcd{job{Performer: &Performer{Host: h}, plan: stored}}
}

// Intact reports whether the member still has the data that it had.
func (e LocalEtcd) Intact(ctx context.Context) bool { return e.job.etcdIntact(ctx) }

// Revision is the newest that the member has, or zero if it does not answer.
func (e LocalEtcd) Revision(ctx context.Context) int64 {
	client, err := etcd.Connect([]plan.Host{e.job.plan.Host})
	if err != nil {
		return 0
	}
	defer client.Close()
	revision, _ := client.Revision(ctx, e.job.plan.Host)
	return revision
}

// Healthy reports whether the member is part of a quorum.
func (LocalEtcd) Healthy(ctx context.Context) bool { return etcdHealthy(ctx) }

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
	if _, err := command.Run(ctx, "cp", "--archive", j.etcdMemberDir(), j.etcdAside()); err != nil {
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
	if err := etcd.RaiseRevision(j.etcdMemberDir()); err != nil {
		return err
	}
	if err := os.WriteFile(etcdManifest, []byte(j.Host.Journal.Read().Outputs[controlPlaneOutput].Files[etcdManifest]), 0o600); err != nil {
		return err
	}
	// The kubelet tells the API of a static pod before it starts it, and an API server
	// that has lost its etcd hangs. With both started afresh, etcd comes first, as at boot.
	err := host.WithSystemd(ctx, func(s host.Systemd) error {
		if err := s.Stop(ctx, units.Kubelet.Name); err != nil {
			return err
		}
		return errors.Join(j.stopStaticPod(ctx, "kube-apiserver"), s.Start(ctx, units.Kubelet.Name))
	})
	if err != nil {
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
		err := await(ctx, func(ctx context.Context) error {
			// A client that is kept would wait longer and longer before it dials again.
			client, err := etcd.Connect([]plan.Host{self})
			if err != nil {
				return err
			}
			defer client.Close()
			return client.RemoveOthers(ctx, self)
		})
		if err == nil || ctx.Err() != nil {
			return withPodLog(context.WithoutCancel(ctx), err, plan.EtcdPod)
		}
	}
}
