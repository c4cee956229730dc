package daemon

import (
	"context"
	"errors"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func (s hostService) Kubeconfig(ctx context.Context, request *api.KubeconfigRequest) (*api.KubeconfigResponse, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	// The kubeconfig may lead to this master.
	if _, err := os.Stat(plan.AdminConfig); err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "this host has no control plane yet: %v", err)
	}
	keys, err := c.CAs()
	if err != nil {
		keys, err = caOnDisk()
	}
	if err != nil {
		return nil, err
	}
	return c.IssueKubeconfig(ctx, keys, request)
}

// caOnDisk is for a master that has lost both its log and its checkpoint.
func caOnDisk() (pki.Kubernetes, error) {
	cert, certErr := os.ReadFile(plan.PKIDir + "/ca.crt")
	key, keyErr := os.ReadFile(plan.PKIDir + "/ca.key")
	return pki.Kubernetes{CA: pki.CA{Cert: string(cert), Key: string(key)}}, errors.Join(certErr, keyErr)
}

func (s hostService) Issued(context.Context, *api.IssuedRequest) (*api.IssuedResponse, error) {
	c, err := s.coordinator()
	if err != nil {
		return nil, err
	}
	kubeconfigs, err := c.Kubeconfigs()
	return &api.IssuedResponse{KubeconfigsJson: api.Encode(kubeconfigs)}, err
}
