package seeding

import (
	"context"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// HostCertificate is one certificate on one host.
type HostCertificate struct {
	Host string `json:"host"`
	api.Certificate
}

// Certificates lists those of every host that answers, beside the errors of the others. It needs no quorum.
func (s *Session) Certificates(ctx context.Context) ([]HostCertificate, error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	if _, _, err := s.explainSilence(ctx); err != nil {
		return nil, err
	}
	byHost := make([][]HostCertificate, len(s.targets))
	err := each(where(s.targets, func(t *target) bool { return enrolled(t) || !reachable(t) }), func(t *target) error {
		if !reachable(t) {
			return t.unreachable
		}
		output, err := t.run(ctx, nil, plan.AgentBinary, "certs")
		if err != nil {
			return err
		}
		found, err := api.Decode[[]api.Certificate](output)
		i := slices.Index(s.targets, t)
		for _, cert := range found {
			byHost[i] = append(byHost[i], HostCertificate{t.Name, cert})
		}
		return t.failed("list the certificates", err)
	})
	return slices.Concat(byHost...), err
}

// RenewCertificates has each host renew its own in its turn, and changes nothing else in the committed spec.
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
