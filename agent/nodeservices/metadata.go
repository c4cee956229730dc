package nodeservices

import (
	"context"
	"errors"
	"net/netip"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/metadata"
)

// MetadataGuard keeps all but the host itself from a cloud's metadata service.
type MetadataGuard struct {
	Service netip.Addr `json:"service"`
	// Host is the only source address that passes.
	Host netip.Addr `json:"host"`
}

// VerifyMetadataGuard looks at the packet filter, and sends nothing.
func VerifyMetadataGuard(context.Context) error {
	if !metadata.InPlace() {
		return errors.New("the packet rule that keeps pods from the cloud's metadata service is missing")
	}
	return nil
}
