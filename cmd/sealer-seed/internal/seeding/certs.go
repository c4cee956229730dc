package seeding

import (
	"context"
	"slices"

	"github.com/sealer-seed/sealer/transport/api"
)

// HostCertificate is one certificate on one host.
type HostCertificate struct {
	Host string `json:"host"`
	api.Certificate
}

// Certificates lists those of every host that answers, beside the errors of the others. It needs no quorum.
func (s *Session) Certificates(ctx context.Context) ([]HostCertificate, error) {
	if err := s.findMembers(ctx); err != nil {
		return nil, err
	}
	byHost := make([][]HostCertificate, len(s.targets))
	err := s.eachMember(func(t *target) error {
		found, err := askAgent[[]api.Certificate](ctx, t, "certs")
		i := slices.Index(s.targets, t)
		for _, cert := range found {
			byHost[i] = append(byHost[i], HostCertificate{t.Name, cert})
		}
		return err
	})
	return slices.Concat(byHost...), err
}

// RenewCertificates has each host renew its own in its rollout slot, and changes nothing else in the committed spec.
func (s *Session) RenewCertificates(ctx context.Context) error {
	v, err := s.committedView(ctx)
	if err != nil {
		return err
	}
	v.spec.Renewal++
	generation, err := v.gateway.commit(ctx, &api.ApplyRequest{SpecJson: api.Encode(v.spec), SeenGeneration: v.status.Generation})
	if err == nil {
		_, err = s.wait(ctx, generation)
	}
	return err
}
