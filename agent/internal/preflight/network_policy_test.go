package preflight

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAKernelThatCannotEnforcePoliciesIsNamed(t *testing.T) {
	lacks, on := errors.New("the kernel lacks it"), plan.Network{Policy: true}
	for _, c := range []struct {
		request       api.PreflightRequest
		filter, links error
		want          string
	}{
		{api.PreflightRequest{Network: on}, nil, nil, ""},
		{api.PreflightRequest{}, lacks, lacks, ""},
		{api.PreflightRequest{Network: on}, lacks, lacks, "warning false: NetworkPolicy cannot be enforced: the kernel lacks it"},
		{api.PreflightRequest{Network: on, Installed: true}, lacks, nil, "warning false: NetworkPolicy cannot be enforced"},
		{api.PreflightRequest{Network: on}, nil, lacks, "warning true: a pod can evade"},
		{api.PreflightRequest{Network: on, Installed: true}, nil, lacks, ""},
	} {
		s := inspection{request: c.request}
		s.checkNetworkPolicy(func() (error, error) { return c.filter, c.links })
		if got := s.said(); !strings.HasPrefix(got, c.want) || len(s.Findings) != min(len(c.want), 1) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
