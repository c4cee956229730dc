package nodeservices

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/mirror"
)

func (s *services) applyMirror(ctx context.Context, c Config) {
	if c.Mirror == nil {
		s.mirrorSlot.stop()
		return
	}
	s.mirror.SetSource(c.Mirror.Store, c.Mirror.Image)
	s.mirrorSlot.ensure(ctx, c.Mirror.Listen, listening(c.Mirror.Listen, func(ctx context.Context, l net.Listener) error {
		return s.mirror.Serve(ctx, mirror.WithTLS(l, MirrorCertificate(s.Path)))
	}))
}

// MirrorCertificate is the file, beside the configuration at path, in which the mirror keeps its certificate and key.
func MirrorCertificate(path string) string { return filepath.Join(filepath.Dir(path), "mirror.pem") }

// VerifyMirror fails unless what listens at address is the mirror of the configuration at path.
func VerifyMirror(ctx context.Context, address netip.AddrPort, path string) error {
	return mirror.Verify(ctx, address, MirrorCertificate(path))
}
