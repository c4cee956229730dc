package tasks

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

// publishConfig uploads what joining nodes read. kubeadm also binds admin.conf to its role here.
func (j job) publishConfig(ctx context.Context, api API) error {
	// A file of its own, since a task that runs aside may write the other for this master.
	if _, err := j.Kubeadm(ctx, "upload.yaml", planner.SharedConfig(j.state, j.task.Via), "upload-config", "all"); err != nil {
		return fmt.Errorf("through the API server of %s: %w", j.task.Via.Address, err)
	}
	return api.GrantAccess(ctx)
}

// printAddon gives kubeadm's manifest of one of its addons.
func (j job) printAddon(ctx context.Context, name string) (string, error) {
	self, _ := j.state.Spec.Host(j.Observed().Leader)
	return j.Kubeadm(ctx, "cluster.yaml", planner.SharedConfig(j.state, self), "addon", name, "--print-manifest")
}

func runKubeadm(ctx context.Context, file, config string, phase ...string) (output string, _ error) {
	// Tasks that run aside may be reading it.
	path := filepath.Join(plan.KubeadmDir, file)
	if err := renameio.WriteFile(path, []byte(config), 0o600); err != nil {
		return "", err
	}
	args := slices.Concat([]string{"init", "phase"}, phase, []string{"--config", path})
	return command.Run(ctx, filepath.Join(plan.BinDir, "kubeadm"), args...)
}
