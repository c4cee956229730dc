package actions

import (
	"context"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/transport/api"
)

// HostCertificate is one certificate on one host.
type HostCertificate struct {
	Host string `json:"host"`
	api.Certificate
}

// Certificates lists those of every host that answers, beside the errors of the others. It needs no quorum.
func Certificates(ctx context.Context, f *fleet.Fleet) ([]HostCertificate, error) {
	hosts, _, err := findMembers(ctx, f)
	if err != nil {
		return nil, err
	}
	byHost, err := askMembers(ctx, hosts, api.CallCertificates)
	all := []HostCertificate{}
	for _, h := range hosts {
		for _, cert := range byHost[h] {
			all = append(all, HostCertificate{h.Name, cert})
		}
	}
	return all, err
}

// RenewCertificates has each host renew its own in its rollout slot, and changes nothing else in the committed spec.
func RenewCertificates(ctx context.Context, f *fleet.Fleet) error {
	hosts, v, err := committedView(ctx, f)
	if err != nil {
		return err
	}
	v.Spec.Renewal++
	generation, err := commitEdited(ctx, v)
	if err == nil {
		_, err = follow(ctx, f, hosts, generation)
	}
	return err
}
