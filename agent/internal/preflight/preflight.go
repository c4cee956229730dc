// Package preflight measures a host and finds all that would stop an install. It changes nothing.
package preflight

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/agent/internal/firewall"
	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

type inspection struct {
	api.PreflightResult
	request api.PreflightRequest
	// enrolled means that our agent already runs here, and holds its own ports.
	enrolled bool
}

// Run checks a host on which nothing but the agent is installed, unless the request says otherwise.
func Run(ctx context.Context, request api.PreflightRequest, enrolled bool) api.PreflightResult {
	s := &inspection{request: request, enrolled: enrolled}
	s.Facts = plan.Facts{Arch: runtime.GOARCH, Container: host.InContainer(), MachineID: machineID()}
	s.checkIngressPorts()
	s.checkNetworkPolicy(nodeservices.TryNetworkPolicy)
	if request.Installed {
		s.checkModules(ctx, proxyModules(request.Network))
		return s.PreflightResult
	}
	s.checkName()
	s.checkAddress()
	s.checkDualStack(ctx)
	s.checkRoutes()
	s.checkResolver()
	s.checkPorts()
	if request.Network.Plugin == plan.PluginFlannel {
		s.checkPodNetwork(ctx)
	}
	s.checkOldRules(ctx)
	s.checkKernel(ctx)
	s.checkTools()
	s.checkDisks(fileSystemOf)
	s.checkSync()
	s.Firewalls = firewall.Active(ctx)
	s.checkForeignCluster()
	if host.Local.Exists("/run/systemd/system") {
		s.checkRuntime(ctx)
	} else {
		s.refuse("systemd", "use a distribution that boots with systemd", "systemd is not running")
	}
	return s.PreflightResult
}

// Address is the one that Run would pick for cluster traffic. It is not valid if there is none.
func Address(request api.PreflightRequest) netip.Addr {
	s := &inspection{request: request}
	s.checkAddress()
	return s.IP
}

func (s *inspection) refuse(check, remedy, format string, args ...any) {
	s.Findings = append(s.Findings, api.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (s *inspection) warn(check, remedy, format string, args ...any) {
	s.Findings = append(s.Findings, api.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Remedy: remedy, Warning: true})
}

// checkName lower-cases the name once, here, as the kubelet would.
func (s *inspection) checkName() {
	s.NodeName = s.request.NodeName
	if s.NodeName != "" {
		return
	}
	const remedy = "rename the host, or set hostOverrides[].nodeName"
	name, _ := os.Hostname()
	s.NodeName = strings.ToLower(name)
	switch {
	case len(content.IsDNS1123Subdomain(s.NodeName)) > 0 || len(name) > 63:
		s.refuse("name", remedy, "the host name %q is not a DNS name of at most 63 characters", name)
	case s.NodeName != name:
		s.warn("name", remedy, "the host name %q has upper case, so its Node will be %s", name, s.NodeName)
	}
}
