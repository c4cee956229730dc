package steps

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/teardown"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

func init() {
	define(plan.StopControlPlane, job.stopControlPlane, brief, seeContainerdLog)
	define(plan.RemoveControlPlane, job.removeControlPlane, long, seeContainerdLog)
	define(plan.Leave, job.leave, brief, "see `journalctl -u sealer-leave` on the host")
}

// stopControlPlane stops all of it but etcd.
func (j job) stopControlPlane(ctx context.Context) error {
	for _, pod := range []string{plan.ControllerManagerPod, plan.SchedulerPod, plan.APIServerPod} {
		if err := j.Host.Remove(manifestOf(pod)); err != nil {
			return err
		}
		if err := j.stopStaticPod(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// removeControlPlane removes what a worker must not hold. The plan has it only once the member has left etcd.
func (j job) removeControlPlane(ctx context.Context) error {
	paths := []string{
		plan.ChartsDir,
		plan.RestoreDir,
		plan.DefaultBackup.Dir,
		plan.KubeadmDir + "/cluster.yaml",
		plan.KubeadmDir + "/upload.yaml",
		controlPlaneConfig,
	}
	paths = slices.Concat(paths, lists.Map(kubeconfigs, kubeconfigPath), j.Host.List(plan.PKIDir), j.ownEtcdFiles())
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return path == caCertPath || !j.Host.Exists(path) || !j.Host.Owns(path) || teardown.TakenOver(j.Host, path)
	})
	paths = append(paths, j.Host.RootKubeconfigFiles()...)
	if len(paths) > 0 {
		if err := j.Host.Permit("remove the control plane"); err != nil {
			return err
		}
		if j.Host.Journal.Read().KubeletStarted {
			if err := errors.Join(j.stopControlPlane(ctx), j.stopEtcd(ctx)); err != nil {
				return err
			}
		}
	}
	for _, path := range paths {
		if err := teardown.Remove(j.Host.Machine, path, journal.Whole); err != nil {
			return err
		}
	}
	if err := j.removeEtcdUser(ctx); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) {
		e.EtcdIncarnation, e.EtcdHadData, e.EtcdJoining, e.APINames = 0, false, false, ""
		delete(e.Outputs, controlPlaneOutput)
	})
}

// ownEtcdFiles lists what is in etcd's directory. On storage that was mounted or linked there after the
// install, it goes by our names: the members' data holds every Secret, and the rest is the operator's.
func (j job) ownEtcdFiles() []string {
	dir := j.plan.DataRoot.Etcd()
	if !teardown.TakenOver(j.Host, dir) {
		return j.Host.List(dir)
	}
	return append(j.Host.Glob(filepath.Join(dir, "aside-*")), j.etcdMemberDir())
}

// leave has systemd run the uninstall, which begins by stopping this agent.
func (j job) leave(ctx context.Context) error {
	unit, err := j.Host.Systemd.State(ctx, plan.LeaveUnit)
	if err != nil || unit.Known {
		return err
	}
	if err := j.Host.Permit("remove all that was installed"); err != nil {
		return err
	}
	_, err = j.Host.Programs.Run(
		ctx,
		"systemd-run",
		"--collect",
		"--unit",
		plan.LeaveUnit,
		"--property",
		"Restart=on-failure",
		"--property",
		"RestartSec=10",
		plan.AgentBinary,
		"uninstall",
		"--cluster-id",
		j.plan.Stamp.ClusterID,
	)
	return err
}
