package steps

import (
	"context"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// ensureServingCertificate restarts the kubelet for a new one, so hosts that were installed together renew apart.
func (j job) ensureServingCertificate(ctx context.Context, renew bool) error {
	return j.ensureCredential(ctx, credential{
		purpose:  api.CredentialRequest_PURPOSE_KUBELET_SERVING,
		path:     plan.KubeletServingCertificate,
		readBy:   units.Kubelet.Name,
		renewAt:  masterRenewalMargin(j.plan.Host.ID),
		renewNow: renew,
	})
}
