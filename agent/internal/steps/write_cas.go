package steps

import (
	"bytes"
	"context"
	"crypto/tls"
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
	if j.casPresent() {
		return nil
	}
	kubernetes, err := j.Masters.CAs(ctx)
	if err != nil {
		return err
	}
	for name, content := range kubernetes.Files() {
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
func (j job) casPresent() bool {
	for name := range (pki.Kubernetes{}).Files() {
		path := filepath.Join(plan.PKIDir, name)
		content, _ := j.Host.ReadFile(path)
		// A power cut may leave a file empty, or full of zeros.
		if len(bytes.Trim(content, "\x00")) == 0 {
			return false
		}
		if base, isCert := strings.CutSuffix(path, ".crt"); isCert {
			key, _ := j.Host.ReadFile(base + ".key")
			if _, err := tls.X509KeyPair(content, key); err != nil {
				return false
			}
		}
	}
	return true
}
