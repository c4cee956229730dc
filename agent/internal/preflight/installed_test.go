package preflight

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestAnInstalledHostIsCheckedForTheModuleOfIPVS(t *testing.T) {
	// This host has loaded no module, and has no modprobe.
	root := host.Local.Root
	t.Cleanup(func() { host.Local.Root = root })
	host.Local.Root = host.Root(t.TempDir())
	t.Setenv("PATH", t.TempDir())
	for mode, want := range map[string]string{"ipvs": "warning false: the module ip_vs", "": ""} {
		s := inspection{PreflightResult: Run(t.Context(), api.PreflightRequest{Installed: true, Network: plan.Network{ProxyMode: mode}}, true)}
		if got := s.said(); !strings.HasPrefix(got, want) || len(s.Findings) != min(len(want), 1) {
			t.Errorf("with the mode %q: got %q", mode, got)
		}
	}
}
