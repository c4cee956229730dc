package nodeservices

import (
	"context"
	"net/netip"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/mirror"
)

// MirrorCertificate is the file, beside the configuration at path, in which the mirror keeps its certificate and key.
func MirrorCertificate(path string) string { return filepath.Join(filepath.Dir(path), "mirror.pem") }

// VerifyMirror fails unless what listens at address is the mirror of the configuration at path.
func VerifyMirror(ctx context.Context, address netip.AddrPort, path string) error {
	return mirror.Verify(ctx, address, MirrorCertificate(path))
}
