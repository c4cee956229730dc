package steps

import (
	"context"
	"crypto/tls"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/pki"
)

func (j job) writeAuthorities(ctx context.Context) error {
	if authoritiesPresent() {
		return nil
	}
	kubernetes, err := j.Masters.Authorities(ctx)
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

// authoritiesPresent needs no other master, so a host converges without quorum.
func authoritiesPresent() bool {
	for name := range (pki.Kubernetes{}).Files() {
		path := filepath.Join(plan.PKIDir, name)
		if base, isCert := strings.CutSuffix(path, ".crt"); isCert {
			if _, err := tls.LoadX509KeyPair(path, base+".key"); err != nil {
				return false
			}
		} else if !host.Exists(path) {
			return false
		}
	}
	return true
}
