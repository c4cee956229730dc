package nodeservices

import (
	"context"
	"errors"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
)

// MetadataGuard keeps all but the host itself from a cloud's metadata service.
type MetadataGuard = metadata.Guard

func (s *services) applyMetadataGuard(ctx context.Context, c Config) {
	s.metadataSlot.keep(ctx, c.MetadataGuard.Service.IsValid(), c.MetadataGuard, c.MetadataGuard.Maintain)
}

// VerifyMetadataGuard looks at the packet filter, and sends nothing.
func VerifyMetadataGuard(context.Context) error {
	if !metadata.InPlace() {
		return errors.New("the packet rule that keeps pods from the cloud's metadata service is missing")
	}
	return nil
}
