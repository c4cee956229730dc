package steps

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
)

func init() { defineWith(plan.ServeVolumes, job.serveVolumes, brief, seeNodeLog) }

func (j job) serveVolumes(ctx context.Context, input plan.VolumesInput) error {
	if err := j.checkOutlivesUninstall(input.Path); err != nil {
		return err
	}
	if err := nodeservices.CheckVolumesPath(j.Host.Machine, input.Path); err != nil {
		return err
	}
	// The path is never claimed, so an uninstall removes it only if it holds no volume.
	if err := j.Host.Share(input.Path); err != nil {
		return err
	}
	if err := j.ensureNodeServicesCredential(ctx); err != nil {
		return err
	}
	volumes := nodeservices.Volumes{
		NodeName: j.plan.Host.NodeName, Path: input.Path, Kubeconfig: nodeServicesKubeconfig, Restored: input.Restored,
	}
	if j.plan.Host.Role == plan.Master {
		volumes.ProvisionerKubeconfig = plan.AdminConfig
	}
	if err := j.configureNode(func(c *nodeservices.Config) { c.Volumes = &volumes }); err != nil {
		return err
	}
	return j.awaitNode(ctx, func(ctx context.Context) error {
		err := j.Probes.Service(ctx, nodeservices.VolumesService)
		if err != nil || volumes.ProvisionerKubeconfig == "" {
			return err
		}
		return j.Probes.Service(ctx, nodeservices.ProvisionerService)
	})
}

// dropUnplannedVolumes turns the service off once a whole plan lacks its step. The volumes and their records stay.
// A former master stops provisioning at once: it would otherwise keep the administrator's key in memory until the step succeeds.
func (j job) dropUnplannedVolumes(c *nodeservices.Config) {
	if c.Volumes != nil && j.plan.Host.Role != plan.Master {
		asWorker := *c.Volumes
		asWorker.ProvisionerKubeconfig = ""
		c.Volumes = &asWorker
	}
	_, planned := j.plan.Step(plan.ServeVolumes)
	if !planned && (j.plan.Awaits == "" || j.plan.Awaits == plan.BarrierSlot) {
		c.Volumes = nil
	}
}

// checkOutlivesUninstall finds what the Clusterfile cannot show: a link or a bind mount that puts dir inside a directory of ours.
func (j job) checkOutlivesUninstall(dir string) error {
	nearest := dir
	for !j.Host.Exists(nearest) {
		nearest = filepath.Dir(nearest)
	}
	// A link that leads nowhere is the next check's to report.
	resolved, _ := filepath.EvalSymlinks(j.Host.Path(nearest))
	var around []os.FileInfo
	for ; len(resolved) > 1; resolved = filepath.Dir(resolved) {
		if info, err := os.Stat(resolved); err == nil {
			around = append(around, info)
		}
	}
	for path, how := range j.Host.Journal.Read().Owned {
		ours, err := j.Host.Stat(path)
		if err == nil && how != journal.IfEmpty && slices.ContainsFunc(around, func(info os.FileInfo) bool { return os.SameFile(info, ours) }) {
			return fmt.Errorf("%s lies in %s, which `delete` and --prune empty; choose another storage.local.path", dir, path)
		}
	}
	return nil
}
