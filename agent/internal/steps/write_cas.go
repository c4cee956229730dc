package steps

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.WriteCAs, job.writeCAs, brief, "check that a majority of masters run")
}

func (j job) writeCAs(ctx context.Context) error {
	controlPlane, _ := plan.InputOf[plan.ControlPlaneInput](j.plan, plan.WriteControlPlane)
	if j.casPresent(controlPlane.Trust) {
		return nil
	}
	kubernetes, err := j.Masters.CAs(ctx)
	if err != nil {
		return err
	}
	files, err := kubernetes.Files(controlPlane.Trust)
	if err != nil {
		return err
	}
	for name, content := range files {
		mode := fs.FileMode(0o644)
		if strings.HasSuffix(name, ".key") {
			mode = 0o600
		}
		if err := j.Host.Write(host.File{Path: filepath.Join(plan.PKIDir, name), Mode: mode}, content); err != nil {
			return err
		}
	}
	return nil
}

// casPresent needs no other master, so a host converges without quorum.
func (j job) casPresent(trust plan.Trusted) bool {
	return pki.FilesHold(trust, func(name string) string {
		content, _ := j.Host.ReadFile(filepath.Join(plan.PKIDir, name))
		return string(content)
	})
}
