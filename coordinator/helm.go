package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
	"github.com/sealer-seed/sealer/transport/command"
	"github.com/sealer-seed/sealer/transport/kube"
)

func helm(ctx context.Context, namespace string, args ...string) (string, error) {
	if _, err := os.Stat(plan.HelmBinary); err != nil {
		return "", fmt.Errorf("the cluster image has no Helm, which `sealer-seed build --chart` adds: %w", err)
	}
	const home = plan.AgentDir + "/helm"
	return command.Run(ctx, "env", slices.Concat([]string{"HOME=" + home, plan.HelmBinary, "--kubeconfig", plan.AdminConfig, "--namespace", namespace}, args)...)
}

// installChart passes values in files, as they may hold secrets.
func installChart(ctx context.Context, client *kube.Client, c plan.Chart) error {
	dir := filepath.Join(plan.AgentDir, "helm", c.Namespace+"_"+c.Name)
	if err := errors.Join(os.MkdirAll(dir, 0o700), client.DropPendingRevision(ctx, c.Namespace, c.Name)); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	args := []string{"upgrade", "--install", "--create-namespace", "--reset-values", "--history-max", "10", c.Name, filepath.Join(plan.ChartsDir, c.Name+".tgz")}
	for i, values := range c.Values {
		path := filepath.Join(dir, fmt.Sprint(i, ".yaml"))
		if err := os.WriteFile(path, []byte(values), 0o600); err != nil {
			return err
		}
		args = append(args, "--values", path)
	}
	_, err := helm(ctx, c.Namespace, args...)
	return err
}

func releaseObjects(ctx context.Context, release plan.Object) (names []plan.Object, _ error) {
	text, err := helm(ctx, release.Namespace, "get", "manifest", release.Name)
	// A chart may render nothing.
	objects, _ := manifest.Parse(text)
	for _, o := range objects {
		name := manifest.Name(o)
		name.Namespace = cmp.Or(name.Namespace, release.Namespace)
		names = append(names, name)
	}
	return names, err
}
